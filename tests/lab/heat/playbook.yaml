- name: Do a stack's whole life through openstack.cloud.stack
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Create it, and then update it
      openstack.cloud.stack:
        cloud: runnel
        name: by-ansible
        template: "{{ stacks }}/parts/network.yaml"
        parameters: {cidr: "{{ item }}"}
      loop: [10.7.10.0/24, 10.7.10.0/24, 10.7.11.0/24]
      register: applied
      failed_when: applied.stack.parameters.cidr | default('') != item

    - name: Delete it, twice
      openstack.cloud.stack: {cloud: runnel, name: by-ansible, state: absent}
      loop: [true, false]
      register: deleted
      failed_when: deleted.changed != item or deleted.msg is defined
