# Each host's name is its Node's name.
new_workers:
  hosts:
    worker-1:
      node_addresses: [10.0.0.11]
    worker-2:
      node_addresses: [10.0.0.12, "fd00::12"]
