package rollout

import (
	"context"
	"fmt"
	"net/http"
	"path"

	"shoal.dev/shared/kit"
)

// impatiently runs code of a controller, and ends it at the first read that fails. Its caches would keep trying for ever.
func impatiently[T any](ctx context.Context, api *kit.API, read func(context.Context, *kit.API) (T, error)) (T, error) {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	client := *api.HTTP
	client.Transport = impatient{client.Transport, giveUp}
	result, err := read(ctx, &kit.API{Name: api.Name, Config: api.Config, HTTP: &client})
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return result, err
}

type impatient struct {
	next   http.RoundTripper
	giveUp context.CancelCauseFunc
}

func (t impatient) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	switch {
	case request.Context().Err() != nil:
		// The reader has stopped a watch of its own accord.
	case err != nil:
		t.giveUp(err)
	case request.Method == http.MethodGet && (response.StatusCode == http.StatusForbidden || response.StatusCode == http.StatusUnauthorized):
		t.giveUp(fmt.Errorf("you need the right to list and watch %s: %s", path.Base(request.URL.Path), response.Status))
	}
	return response, err
}
