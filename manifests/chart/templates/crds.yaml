{{- /*
Helm never upgrades what is in a chart's crds/ folder, so the CRDs are templates. Each is marked
`helm.sh/resource-policy: keep`, since deleting a CRD deletes every object of its kind.
*/}}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
---
{{ $.Files.Get $path }}
{{- end }}
