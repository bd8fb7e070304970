FROM python:3.14-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev
# Such as hf or hf,ray,tokens.
ARG EXTRAS=""
WORKDIR /source
COPY pyproject.toml setup.py README.md ./
COPY reducer reducer
RUN python -m venv --without-pip /opt/reducer \
    && python -m pip --python /opt/reducer install --no-cache-dir ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.14-slim
COPY --from=build /opt/reducer /opt/reducer
RUN useradd --uid 10001 --create-home reducer && install -d -o reducer /data
ENV PATH=/opt/reducer/bin:$PATH
# A number, so that Kubernetes can tell that it is not root.
USER 10001
WORKDIR /data
ENTRYPOINT ["reducer"]
CMD ["--help"]
