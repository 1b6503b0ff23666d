"""Octavia's no-op network driver, but with real subnets and a real port for each balancer's address."""
from neutronclient.common import exceptions
from octavia.common import clients, data_models
from octavia.network import base
from octavia.network import data_models as network_models
from octavia.network.drivers.neutron import utils
from octavia.network.drivers.noop_driver.driver import NoopNetworkDriver


class LabNetwork(NoopNetworkDriver):
    def __init__(self) -> None:
        super().__init__()
        self.neutron = clients.NeutronAuth.get_neutron_client(region=None)

    def get_subnet(self, subnet_id: str, context: object = None) -> network_models.Subnet:
        try:
            return utils.convert_subnet_dict_to_model(self.neutron.show_subnet(subnet_id))
        except exceptions.NotFound as error:
            raise base.SubnetNotFound(str(error)) from None

    def get_network(self, network_id: str, context: object = None) -> network_models.Network:
        try:
            return utils.convert_network_dict_to_model(self.neutron.show_network(network_id))
        except exceptions.NotFound:
            # The no-op drivers make up networks of their own for the amphorae.
            return super().get_network(network_id, context)

    def get_network_ip_availability(self, network: network_models.Network) -> network_models.Network_IP_Availability:
        reply = self.neutron.show_network_ip_availability(network.id)
        return utils.convert_network_ip_availability_dict_to_model(reply)

    def allocate_vip(self, loadbalancer: data_models.LoadBalancer) -> tuple:
        vip = loadbalancer.vip
        if vip.port_id:
            port = self.neutron.show_port(vip.port_id)["port"]
        else:
            fixed = {"subnet_id": vip.subnet_id} | ({"ip_address": vip.ip_address} if vip.ip_address else {})
            port = self.neutron.create_port({"port": {
                "name": f"octavia-lb-{loadbalancer.id}", "network_id": vip.network_id, "fixed_ips": [fixed],
                "device_id": f"lb-{loadbalancer.id}", "device_owner": "Octavia", "admin_state_up": False,
                "project_id": loadbalancer.project_id}})["port"]
        return data_models.Vip(port_id=port["id"], network_id=port["network_id"], load_balancer_id=loadbalancer.id,
                               **port["fixed_ips"][0]), []

    def deallocate_vip(self, vip: data_models.Vip) -> None:
        try:
            self.neutron.delete_port(vip.port_id)
        except exceptions.NotFound:
            pass
