heat_template_version: wallaby
parameters:
  word: {type: string}
  agents: {type: string, description: Where the guest reads the archive of Heat's agents.}
resources:
  port: {type: OS::Neutron::Port, properties: {network: private}}
  address: {type: OS::Neutron::FloatingIP, properties: {floating_network: public, port_id: {get_resource: port}}}
  server:
    type: OS::Nova::Server
    properties:
      flavor: m1.small
      image: debian-12
      networks: [{port: {get_resource: port}}]
      user_data_format: SOFTWARE_CONFIG
      user_data:
        str_replace:
          params: {ARCHIVE: {get_param: agents}}
          # The lab has no metadata service, so the agent gets the one collector that Runnel answers.
          template: |
            #!/bin/bash
            until tar -xC / <ARCHIVE; do sleep 1; done
            root=/opt/heat-agents
            export PATH=$root/bin:$PATH PYTHONPATH=$root HEAT_CONFIG_HOOKS=$root/hooks
            url=$(os-apply-config --metadata /var/lib/heat-cfntools/cfn-init-data \
                --key os-collect-config.request.metadata_url --type raw)
            exec os-collect-config --config-file /dev/null --polling-interval 1 --request-metadata-url "$url" \
                --command "os-apply-config --templates $root/templates && 55-heat-config" request >/var/log/agents.log 2>&1
  config:
    type: OS::Heat::SoftwareConfig
    properties:
      group: script
      inputs: [{name: word}]
      outputs: [{name: result}]
      config: |
        #!/bin/sh
        echo "running $word"
        printf %s "$deploy_action-$word" >"$heat_outputs_path.result"
  deployment:
    type: OS::Heat::SoftwareDeployment
    properties:
      config: {get_resource: config}
      server: {get_resource: server}
      actions: [CREATE, UPDATE, DELETE]
      input_values: {word: {get_param: word}}
    depends_on: address
  volume:
    type: OS::Cinder::Volume
    properties: {size: 1, name: {get_attr: [deployment, result]}}
outputs:
  said: {value: {get_attr: [deployment, deploy_stdout]}}
