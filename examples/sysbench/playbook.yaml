# Measures each machine's speed with all its cores. Runnel keeps each report as a benchmark.
#
#   runnel deploy NAME --playbook examples/sysbench/playbook.yaml --once
#   runnel list benchmarks
- hosts: all
  tasks:
    - name: Install sysbench
      become: true
      ansible.builtin.apt: {name: sysbench, update_cache: true, cache_valid_time: 3600}

    - name: Measure
      ansible.builtin.command: sysbench cpu --threads={{ ansible_facts.processor_vcpus }} --time=10 run
      changed_when: false
