FROM python:3.11-slim-bookworm AS building
# PESQ is compiled.
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev
RUN python -m venv /opt/avboard
COPY . /source
RUN --mount=type=cache,target=/root/.cache/pip \
    /opt/avboard/bin/pip install --constraint /source/constraints.txt "/source[all]"

FROM python:3.11-slim-bookworm
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap libgomp1 \
    && rm -r /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home avboard \
    && install -d -o avboard -g avboard -m 700 /data /cache
COPY --from=building /opt/avboard /opt/avboard
ENV PATH=/opt/avboard/bin:$PATH AVBOARD_DATA_DIR=/data AVBOARD_CACHE_DIR=/cache
USER 10001
WORKDIR /home/avboard
CMD ["avboard", "web", "--host", "0.0.0.0"]
