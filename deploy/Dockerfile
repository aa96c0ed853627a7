# Both images. From the repository's root:
#   docker build -f deploy/Dockerfile --target coordinator -t fedmarker-coordinator .
#   docker build -f deploy/Dockerfile --target site -t fedmarker-site .
FROM python:3.11-slim-bookworm AS base

FROM base AS build
COPY . /source
RUN python -m venv /opt/fedmarker \
    && /opt/fedmarker/bin/pip install --no-cache-dir -c /source/constraints.txt /source

FROM base AS runtime
RUN useradd --uid 10001 --user-group --home-dir /fedmarker --no-create-home fedmarker \
    && install -d -o fedmarker -g fedmarker -m 0700 /fedmarker
COPY --from=build /opt/fedmarker /opt/fedmarker
# HOME and USER also serve a user id that the image does not know, as in the compose files.
ENV PATH=/opt/fedmarker/bin:$PATH HOME=/fedmarker USER=fedmarker PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /fedmarker
VOLUME /fedmarker

FROM runtime AS coordinator
EXPOSE 8443
ENTRYPOINT ["fedmarker", "coordinator"]
CMD ["start"]

FROM runtime AS site
# PyTorch's wheels carry the CUDA libraries, and NVIDIA's container runtime adds the driver.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
ENTRYPOINT ["fedmarker", "site"]
CMD ["start"]
