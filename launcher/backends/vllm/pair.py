"""How prefill hands its KV cache to decode: through NIXL, or on Ascend through Mooncake."""

from dataclasses import replace as replace_field
from typing import Any

from msgspec.structs import replace

from launcher.backends.shared.routed import LOOPBACK, Ports, on_one_machine
from launcher.backends.vllm.settings import section
from launcher.config.edit import merged, value_at
from launcher.core.launch import Launch
from launcher.core.plan import ADDRESS
from launcher.core.platforms import NPU
from launcher.core.seats import Seat
from launcher.core.spec import DECODE, PREFILL

FLAG = "kv-transfer-config"
NIXL, MOONCAKE = "NixlConnector", "MooncakeConnectorV1"
KV_ROLE = {PREFILL: "kv_producer", DECODE: "kv_consumer"}
# Mooncake's transport on Ascend takes any port from here on, 1,000 for each device of the node.
TRANSPORT_PORTS = 20000


def connector(launch: Launch) -> str:
    return str(section(launch, FLAG).get("kv_connector"))


def pair_on(launch: Launch, *connectors: str) -> tuple[Launch, Launch] | None:
    """Prefill and decode, if both use the same one of these connectors."""
    if PREFILL not in launch.roles:
        return None
    prefill, decode = launch.roles[PREFILL], launch.roles[DECODE]
    return (prefill, decode) if connector(prefill) == connector(decode) in connectors else None


def compares_settings(launch: Launch) -> bool:
    """Whether its connector refuses a peer whose release or cache settings have another hash."""
    extra = value_at(section(launch, FLAG), "kv_connector_extra_config.enforce_handshake_compat")
    return connector(launch) == NIXL and launch.uses("vllm>=0.13") and extra is not False


def transport_ports(launch: Launch) -> range:
    return range(TRANSPORT_PORTS, TRANSPORT_PORTS + 1000 * min(max(launch.hardware.per_node, 8), 16))


def first_port(launch: Launch) -> int | None:
    return transport_ports(launch).stop if launch.platform is NPU and len(launch.roles) > 1 else None


def paired(roles: dict[str, Launch]) -> dict[str, Launch]:
    """Each with its connector. The user's own fields stand."""
    return {name: _with(launch, _connector_config(name, roles), {}) for name, launch in roles.items()}


def _connector_config(name: str, roles: dict[str, Launch]) -> dict[str, Any]:
    launch = roles[name]
    if launch.platform is NPU:
        degrees = {role: _degrees(one) for role, one in roles.items()}
        return {"kv_connector": MOONCAKE, "kv_role": KV_ROLE[name], "kv_connector_extra_config": degrees}
    config = {"kv_connector": NIXL, "kv_role": KV_ROLE[name]}
    if launch.uses("vllm>=0.13"):  # else decode would hide a lost cache by computing it again
        config["kv_load_failure_policy"] = "fail"
    return config | ({} if launch.platform.has_devices else {"kv_buffer_device": "cpu"})


def _degrees(launch: Launch) -> dict[str, int]:
    parallel = launch.parallel
    return {"dp_size": parallel.dp, "tp_size": parallel.tp} | (
        {"pp_size": parallel.pp} if parallel.pp > 1 else {}
    )


def connected(whole: Launch, engine: Launch, seat: Seat, ports: Ports) -> Launch:
    """With its own id and side channels."""
    config: dict[str, Any] = {}
    # A pod restarts alone, and its peers would keep stale addresses under its old id. vLLM then draws one.
    if not whole.spec.in_pod or len(seat.nodes) > 1:
        config["engine_id"] = f"{seat.role}-{seat.replica}"
    alone, first = on_one_machine(whole), ports.side_channels.start
    if engine.platform is NPU:
        env = {} if alone else {"VLLM_HOST_IP": ADDRESS}
        if engine.uses("vllm_ascend<0.12.0rc1"):  # else Mooncake counts the devices from 0
            env["PHYSICAL_DEVICES"] = ",".join(engine.hardware.ids)
        return _with(engine, config | {"kv_port": first}, env)
    host = LOOPBACK if alone else ADDRESS
    env = {
        "VLLM_HOST_IP": host,
        "VLLM_NIXL_SIDE_CHANNEL_HOST": host,
        "VLLM_NIXL_SIDE_CHANNEL_PORT": str(first),
    }
    if not engine.platform.has_devices:
        transport = {"UCX_TLS": "tcp,self"} | ({"UCX_NET_DEVICES": "lo"} if alone else {})
        env |= {name: value for name, value in transport.items() if not engine.variable(name)}
        env |= {"GLOO_SOCKET_IFNAME": "lo"} if alone else {}
    return _with(engine, config, env)


def _with(launch: Launch, config: dict[str, Any], env: dict[str, str]) -> Launch:
    """A malformed flag stays for a rule to name."""
    spec = launch.spec
    args = launch.args | {FLAG: merged(config, launch.args.get(FLAG) or {})}
    return replace_field(
        launch, spec=replace(spec, engine=replace(spec.engine, args=args), env=env | spec.env)
    )
