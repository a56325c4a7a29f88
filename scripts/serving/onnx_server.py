"""One worker of the benchmark's peer: ONNX Runtime behind uvicorn, as lean as it can be.

    python onnx_server.py MODEL.onnx PORT

Workers share the port, and the kernel spreads connections over them. Port 0 picks a free one.
It prints the port once it listens. Every route predicts, from one float input in row form.
"""

import os
import socket
import sys
from collections.abc import Awaitable, Callable
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
import orjson
import uvicorn

Message = dict[str, Any]


def main() -> None:
    onnxruntime.disable_telemetry_events()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = settings.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(sys.argv[1], settings, ["CPUExecutionProvider"])
    input_name, output_names = session.get_inputs()[0].name, [session.get_outputs()[0].name]

    async def app(
        _scope: Message,
        receive: Callable[[], Awaitable[Message]],
        send: Callable[[Message], Awaitable[None]],
    ) -> None:
        message = await receive()
        body = message.get("body", b"")
        while message.get("more_body"):
            message = await receive()
            body += message.get("body", b"")
        if message["type"] == "http.disconnect":
            return
        rows = np.array(orjson.loads(body)["instances"], np.float32)
        [predictions] = session.run(output_names, {input_name: rows})
        answer = orjson.dumps({"predictions": predictions}, option=orjson.OPT_SERIALIZE_NUMPY)
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(answer))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": answer})

    config = uvicorn.Config(
        app,
        loop="uvloop",
        http="httptools",
        ws="none",
        lifespan="off",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
    )
    listener = socket.create_server(("127.0.0.1", int(sys.argv[2])), reuse_port=True)
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    main()
