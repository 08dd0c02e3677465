# The program in this directory, on cluster edge. Include this first: the hub must find the chart when all restart.
ports: [charts]
build:
  - go build -o ${BIN}/jobs ./jobs
programs:
  - name: jobs
    command: ${BIN}/jobs --listen 127.0.0.1:${ports.charts}
    cluster: edge
    ready: http://127.0.0.1:${ports.charts}/index.yaml
setup:
  - start: jobs
    settle: false
