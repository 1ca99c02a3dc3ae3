"""A whole agent on grpcio, control and frames, written from docs/bindings/grpc.md and compiled from world.proto."""

import json
import queue
import sys
import threading

import grpc
from job import Job

order = json.loads(sys.argv[1])
sys.path.append(order["proto_dir"])
messages, services = grpc.protos_and_services("world.proto")


def call(url, method, token):
    scheme, address = url.split("://")
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
    options.append(("grpc.max_receive_message_length", (16 << 20) + 64))
    if scheme == "grpcs":
        channel = grpc.secure_channel(address, grpc.ssl_channel_credentials(order["authority"].encode()), options)
    else:
        channel = grpc.insecure_channel(address, options)
    outgoing = queue.SimpleQueue()
    start = getattr(services.WorldStub(channel), method)
    return outgoing, start(iter(outgoing.get, None), metadata=[("authorization", "Bearer " + token)])


def request(method, params):
    requests.put(messages.ControlMessage(json=json.dumps(dict(jsonrpc="2.0", id=method, method=method, params=params))))
    return next(m for m in (json.loads(a.json) for a in answers) if m.get("id") == method)["result"]


assert call(order["url"], "Control", "wrong")[1].code() == grpc.StatusCode.UNAUTHENTICATED
requests, answers = call(order["url"], "Control", order["token"])
agent = {"name": "grpcio", "version": "1", "vendor": "test"}
modalities = ["proprio/json", "text/event+json", "servo/json", "image/raw"]
request("initialize", {"protocol_versions": ["0.1"], "agent": agent, "consumes_modalities": modalities})
subscribe = [{"channel": name} for name in ("proprio", "camera", "arm_state")]
ready = request("session.open", {"mode": "streaming", "embodiment": "arm_01", "subscribe": subscribe})
request("action.submit", {"action_id": "job", "type": "servo", "params": {"control": "position"}})
reader = threading.Thread(target=lambda: [None for _ in answers])
reader.start()

job = Job({grant["channel"]: grant["channel_id"] for grant in ready["granted"]["channels"]})
endpoint = next(e for e in ready["stream_endpoints"] if e["binding"] == "grpc")
outgoing, packets = call(endpoint["url"], "Frames", ready["session_token"])
for packet in packets:
    outgoing.put(messages.Packet(frame=packet.frame and job.take(packet.frame), returned=packet.mark))
    if job.done():
        break
outgoing.put(messages.Packet(frame=b"no frame"))
try:
    for _ in packets:
        pass
except grpc.RpcError:
    pass
assert (packets.code(), packets.details()) == (grpc.StatusCode.INVALID_ARGUMENT, "AWP_MALFORMED")
requests.put(None)
reader.join()
assert answers.code() == grpc.StatusCode.OK
print(json.dumps(job.report))
