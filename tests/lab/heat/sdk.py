"""A stack's whole life through openstacksdk, on the cloud that OS_CLOUD names."""

import sys

import openstack

cloud = openstack.connect()
heat = cloud.orchestration
template = f"{sys.argv[1]}/parts/network.yaml"

stack = cloud.create_stack("by-sdk", template_file=template, wait=True, cidr="10.7.8.0/24")
assert stack["stack_status"] == "CREATE_COMPLETE", stack
assert [found.name for found in heat.stacks()] == ["by-sdk"]
assert {output["output_key"] for output in heat.get_stack(stack["id"]).outputs} == {"network", "subnet"}
assert {resource.name for resource in heat.resources(stack["id"])} == {"net", "subnet", "router", "link"}

stack = cloud.update_stack("by-sdk", template_file=template, wait=True, cidr="10.7.9.0/24")
assert (stack["stack_status"], stack["parameters"]["cidr"]) == ("UPDATE_COMPLETE", "10.7.9.0/24"), stack
heat.check_stack(heat.get_stack(stack["id"]))
heat.wait_for_status(heat.get_stack(stack["id"]), "CHECK_COMPLETE", failures=["CHECK_FAILED"])

assert cloud.delete_stack("by-sdk", wait=True)
assert cloud.get_stack("by-sdk") is None
