# What the controllers' scenarios share. Commands run in the directory of the scenario that includes this file.
build:
  - go build -o ${BIN}/controller .
programs:
  - name: controller
    command: ${BIN}/controller
setup:
  - apply: namespaces.yaml
