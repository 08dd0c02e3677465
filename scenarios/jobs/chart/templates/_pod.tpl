{{- define "shop.pod" -}}
{spec: {restartPolicy: Never, containers: [{name: main, image: shop}]}}
{{- end -}}
