# Approves the hosts of the group new_workers, and waits until each has joined.
#
#   ansible-playbook -i inventory.yaml approve-nodes.yaml -e kubeconfig=edge.yaml
- name: Let the new workers join
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Approve their certificate requests and wait for them
      ansible.builtin.command:
        argv:
          - fairlead
          - nodes
          - approve
          - --kubeconfig={{ kubeconfig }}
          - --nodes-file=-
          - --timeout={{ join_timeout | default('30m') }}
          - --dry-run={{ ansible_check_mode }}
          - --output=json
        stdin: |
          {% for host in groups['new_workers'] %}
          {{ host }}={{ hostvars[host].node_addresses | join(',') }}
          {% endfor %}
      check_mode: false # --dry-run stands in for it
      register: approval
      changed_when: >-
        approval.stdout != '' and
        (approval.stdout | from_json).requests | selectattr('outcome', 'in', ['approved', 'would-approve']) | list | length > 0
