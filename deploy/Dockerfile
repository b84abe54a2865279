# From the repository's root: docker build -f deploy/Dockerfile -t capiscope:0.1.0 .
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv==0.13.15
WORKDIR /src
COPY pyproject.toml uv.lock README.md ./
COPY collector collector
COPY dashboard dashboard
COPY static static
COPY templates templates
# Compiled now, because nothing can be written beside the code later.
ENV UV_PROJECT_ENVIRONMENT=/opt/capiscope UV_COMPILE_BYTECODE=1
# Builds the wheel, and installs it with the locked dependencies.
RUN uv sync --frozen --no-dev --no-editable

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --no-create-home capiscope \
    && install -d -o capiscope -g capiscope /data
COPY --from=build /opt/capiscope /opt/capiscope
ENV PATH=/opt/capiscope/bin:$PATH CAPISCOPE_DATA_DIR=/data CAPISCOPE_LOG_FORMAT=json
# A number, so that the kubelet can verify runAsNonRoot. It writes only to /data and /tmp.
USER 10001:10001
EXPOSE 8000
ENTRYPOINT ["capiscope"]
CMD ["serve", "--host", "*", "--port", "8000"]
