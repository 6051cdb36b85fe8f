package nodepod

import "flag"

// Settings are those that all node pods share.
type Settings struct {
	Namespace     string
	PriorityClass string
	AgentImage    string
	PullPolicy    string
	PullSecrets   []string
}

// AddFlags lets the chart fill in the settings.
func (s *Settings) AddFlags(flags *flag.FlagSet) {
	flags.StringVar(&s.Namespace, "node-namespace", "shoal-nodes", "`namespace` of the node pods")
	flags.StringVar(&s.PriorityClass, "node-priority-class", "", "priority `class` of the node pods")
	flags.StringVar(&s.AgentImage, "agent-image", "", "`image` of shoal-agent")
	flags.StringVar(&s.PullPolicy, "agent-pull-policy", "IfNotPresent", "pull `policy` of the agent's image")
	flags.Func("agent-pull-secret", "pull `secret` of the agent's image; may be repeated", func(name string) error {
		s.PullSecrets = append(s.PullSecrets, name)
		return nil
	})
}
