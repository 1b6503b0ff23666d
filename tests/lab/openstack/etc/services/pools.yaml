# Designate's own mdns, which answers from the database, stands in for the name servers.
- name: default
  description: The lab's pool
  attributes: {}
  ns_records:
    - {hostname: ns.lab.example., priority: 1}
  nameservers:
    - {host: 127.0.0.1, port: ${mdns_port}}
  targets:
    - type: fake
      description: Stores nothing
      masters:
        - {host: 127.0.0.1, port: ${mdns_port}}
      options: {host: 127.0.0.1, port: ${mdns_port}}
