"""The official `tensorflow-serving-api` client, and checks of the calls other than Predict."""

import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import grpc
import tensorflow as tf
from harness import GRPC_OPTIONS, MODEL, Call, Tensors, serve_case
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_metadata_pb2,
    get_model_status_pb2,
    inference_pb2,
    model_management_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
    regression_pb2,
)

TIMEOUT = 300


def predict(channel: grpc.Channel, call: Call) -> Tensors:
    request = predict_pb2.PredictRequest(
        model_spec={"name": MODEL, "signature_name": call.signature},
        inputs={name: _to_proto(value) for name, value in call.inputs.items()},
        output_filter=call.output_filter,
    )
    stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)
    outputs = stub.Predict(request, TIMEOUT).outputs
    return {name: tf.make_ndarray(value) for name, value in outputs.items()}


def _to_proto(value: Any) -> Any:
    if value.dtype == object:
        return tf.make_tensor_proto(value.ravel().tolist(), tf.string, value.shape)
    return tf.make_tensor_proto(value)


def check_other_calls(tench: Path, half_plus_two: Path, scratch: Path) -> None:
    """Asks TF Serving's test model, y = x / 2 + 2, in every other way. It raises if one fails."""
    with (
        serve_case(tench, half_plus_two) as server,
        grpc.insecure_channel(server.grpc, GRPC_OPTIONS) as channel,
    ):
        _check_examples(prediction_service_pb2_grpc.PredictionServiceStub(channel))
        _check_metadata(prediction_service_pb2_grpc.PredictionServiceStub(channel))
        _check_model_service(model_service_pb2_grpc.ModelServiceStub(channel))
        # An empty request asks about the whole server, and field 1 of the answer is 1 if it serves.
        assert channel.unary_unary("/grpc.health.v1.Health/Check")(b"", TIMEOUT) == b"\x08\x01"
    _check_tls(tench, half_plus_two, scratch)


def _spec(signature: str) -> dict[str, str]:
    return {"name": MODEL, "signature_name": signature}


def _check_examples(stub: Any) -> None:
    examples = [{"features": {"feature": {"x": {"float_list": {"value": [x]}}}}} for x in (1, 4)]
    given = {"example_list": {"examples": examples}}

    def values(result: Any) -> list[float]:
        return [regression.value for regression in result.regressions]

    def scores(result: Any) -> list[list[float]]:
        return [[each.score for each in row.classes] for row in result.classifications]

    request = regression_pb2.RegressionRequest(model_spec=_spec("regress_x_to_y"), input=given)
    response = stub.Regress(request, TIMEOUT)
    assert values(response.result) == [2.5, 4], response
    assert response.model_spec.version.value == 1, response

    spec = _spec("classify_x_to_y")
    request = classification_pb2.ClassificationRequest(model_spec=spec, input=given)
    assert scores(stub.Classify(request, TIMEOUT).result) == [[2.5], [4]]

    tasks = [
        {"model_spec": _spec("regress_x_to_y2"), "method_name": "tensorflow/serving/regress"},
        {"model_spec": spec, "method_name": "tensorflow/serving/classify"},
    ]
    request = inference_pb2.MultiInferenceRequest(tasks=tasks, input=given)
    first, second = stub.MultiInference(request, TIMEOUT).results
    assert values(first.regression_result) == [3.5, 5], first
    assert scores(second.classification_result) == [[2.5], [4]], second

    request = regression_pb2.RegressionRequest(model_spec=_spec("regress_x_to_y"))
    assert _refusal(stub.Regress, request) == "INVALID_ARGUMENT"


def _check_metadata(stub: Any) -> None:
    request = get_model_metadata_pb2.GetModelMetadataRequest(
        model_spec={"name": MODEL}, metadata_field=["signature_def"]
    )
    signatures = get_model_metadata_pb2.SignatureDefMap()
    assert stub.GetModelMetadata(request, TIMEOUT).metadata["signature_def"].Unpack(signatures)
    default = signatures.signature_def["serving_default"]
    assert default.method_name == "tensorflow/serving/predict", default
    assert default.inputs["x"].dtype == tf.float32.as_datatype_enum, default
    assert [dim.size for dim in default.outputs["y"].tensor_shape.dim] == [-1, 1], default


def _check_model_service(stub: Any) -> None:
    request = get_model_status_pb2.GetModelStatusRequest(model_spec={"name": MODEL})
    [status] = stub.GetModelStatus(request, TIMEOUT).model_version_status
    assert (status.version, status.state, status.status.error_code) == (1, status.AVAILABLE, 0)
    request.model_spec.name = "absent"
    assert _refusal(stub.GetModelStatus, request) == "NOT_FOUND"
    reload = model_management_pb2.ReloadConfigRequest(config={"model_config_list": {}})
    assert _refusal(stub.HandleReloadConfigRequest, reload) == "PERMISSION_DENIED"


def _check_tls(tench: Path, case: Path, scratch: Path) -> None:
    def openssl(name: str, *more: str) -> tuple[bytes, bytes]:
        command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "1"]
        command += ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run([*command, *more], cwd=scratch, check=True, capture_output=True)
        return (scratch / f"{name}.key").read_bytes(), (scratch / f"{name}.pem").read_bytes()

    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    _, authority = openssl("ca")
    key, certificate = openssl("server", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    client = openssl("client", *signed)
    pems = {"server_key": key, "server_cert": certificate, "custom_ca": authority}
    lines = [f"{name}: {pem.decode()!r}" for name, pem in pems.items()]
    config = scratch / "ssl.config"
    config.write_text("\n".join([*lines, "client_verify: true"]))

    request = get_model_status_pb2.GetModelStatusRequest(model_spec={"name": MODEL})
    with serve_case(tench, case, f"--ssl_config_file={config}") as server:
        for credentials, expected in [
            (grpc.ssl_channel_credentials(authority, *client), None),
            (grpc.ssl_channel_credentials(authority), "UNAVAILABLE"),
        ]:
            with grpc.secure_channel(server.grpc, credentials, GRPC_OPTIONS) as channel:
                stub = model_service_pb2_grpc.ModelServiceStub(channel)
                assert _refusal(stub.GetModelStatus, request) == expected


def _refusal(method: Callable[[Any, float], object], request: object) -> str | None:
    try:
        method(request, TIMEOUT)
    except grpc.RpcError as error:
        return str(error.code().name)
    return None
