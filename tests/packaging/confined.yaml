# Passes only where the playbook is confined.
- hosts: localhost
  gather_facts: false
  tasks:
    - name: The deployer's files and settings are out of sight
      ansible.builtin.assert:
        that:
          - "'/var/lib/runnel/master.key' is not exists"
          - "'/var/lib/runnel-login/pgpass' is not exists"
          - "'/etc/runnel/master-key' is not exists"
          - lookup('env', 'PGPASSWORD') == ''
          - lookup('env', 'DATABASE_URL') == ''
