# An image that takes the place of tensorflow/serving. docs/install.md shows how to run it.
FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path crates/tench-cli --root /built \
    && strip /built/bin/tench \
    && ln -s tench /built/bin/tensorflow_model_server \
    && scripts/third-party-licences tench-cli >LICENSE-THIRD-PARTY

FROM debian:bookworm-slim
COPY --from=build /built/bin/ /usr/bin/
COPY --from=build /source/LICENSE-* /usr/share/doc/tench/
RUN install -d /models && install -d -o 65532 -g 65532 /var/cache/tench
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENV MODEL_NAME=model
ENV MODEL_BASE_PATH=/models
ENV TENCH_CACHE_DIR=/var/cache/tench
# gRPC and REST
EXPOSE 8500 8501
# The shell fills in the variables and then becomes the server, which so gets the container's signals.
ENTRYPOINT ["/bin/sh", "-c", "exec tench serve --host=0.0.0.0 --port=8500 --rest_api_port=8501 --model_name=\"$MODEL_NAME\" --model_base_path=\"$MODEL_BASE_PATH/$MODEL_NAME\" \"$@\"", "tench"]
