# Installs and starts one part of the application. The template gives `part` and the other variables.
- hosts: all
  become: true
  gather_facts: false
  tasks:
    - name: Install the program
      ansible.builtin.copy:
        src: visits.py
        dest: /opt/visits.py
        mode: "0755"

    - name: Start it, in place of any earlier one
      ansible.builtin.shell: |
        [ ! -f /run/visits.pid ] || kill "$(cat /run/visits.pid)"
        setsid python3 /opt/visits.py {{ part }} {{ addresses }} </dev/null >/var/log/visits.log 2>&1 &
        echo $! >/run/visits.pid
      environment:
        STORE: "{{ store | default('') }}"
        GREETING: "{{ greeting | default('') }}"

    - name: Wait until it listens
      ansible.builtin.wait_for:
        host: "{{ addresses.split() | first }}"
        port: 8000
        timeout: 60
