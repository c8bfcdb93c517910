# For linux/amd64 and linux/arm64:
#   docker build -t ridge --build-arg ENGINES=ncnn,onnxruntime .
#   docker run --rm ridge ridge-networks --model=mobilenet_v2
FROM debian:12-slim AS build
COPY . /ridge
RUN /ridge/packaging/container build

FROM debian:12-slim
ARG ENGINES=
ENV RIDGE_DATA_DIR=/opt/ridge
RUN --mount=from=build,source=/ridge,target=/ridge \
    /ridge/packaging/container install /ridge/build/packages/ridge_*.deb "$ENGINES"
CMD ["ridge", "--help"]
