# Runnel runs this again whenever a machine comes, goes or changes its address, so the list is right everywhere.
- hosts: all
  become: true
  gather_facts: false
  tasks:
    - name: List the cluster's machines
      ansible.builtin.copy:
        dest: /etc/cluster-machines
        content: |
          {% for host in groups['all'] | sort %}
          {{ hostvars[host].runnel_fixed_address }} {{ hostvars[host].runnel_machine }}
          {% endfor %}
        mode: "0644"
