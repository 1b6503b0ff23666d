- hosts: all
  become: true
  gather_facts: false
  tasks:
    - name: Leave a mark that names the machine
      ansible.builtin.copy: {dest: /etc/stock, content: "stocked {{ runnel_machine }}\n", mode: "0644"}
