# Each node of the template is a host, and each output is a variable.
- hosts: all
  become: true
  gather_facts: false
  tasks:
    - name: Say at login which machine this is
      ansible.builtin.copy:
        dest: /etc/motd
        content: "This is {{ runnel_machine }} of {{ runnel_provision }}. The database is at {{ database_address }}.\n"
        mode: "0644"
