commonLabels: {}
