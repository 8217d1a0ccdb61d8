# The merge bot as a GitHub App. From the top of a clone:
#   docker build --file deploy/Dockerfile --tag stacktool .
FROM python:3.12-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 stacktool

COPY pyproject.toml requirements-dev.txt README.md LICENSE /src/
COPY stacktool /src/stacktool
RUN pip install --no-cache-dir --constraint /src/requirements-dev.txt "/src[bot]"

USER 10001
# /metrics names your repositories, and stays on the container's loopback address.
EXPOSE 8080
HEALTHCHECK CMD ["python", "-c", "import httpx; httpx.get('http://127.0.0.1:8080/healthz', trust_env=False).raise_for_status()"]
ENTRYPOINT ["stacktool", "bot", "serve", "--host", "0.0.0.0"]
