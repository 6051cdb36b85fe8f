{{ include "common.controller" (dict "root" .) }}
