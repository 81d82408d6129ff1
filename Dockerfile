FROM python:3.11-slim-bookworm AS build
ARG EXTRAS=cluster,demo,heic,parquet,postgres,raw,s3,semantic
# For the neural extra, whose small CPU build of torch has an index of its own.
ARG PIP_EXTRA_INDEX_URL
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/root/.cache/pip \
    python -m venv --without-pip /opt/lookalike \
    && pip --python /opt/lookalike/bin/python install -c constraints.txt ".[$EXTRAS]"

FROM python:3.11-slim-bookworm
RUN useradd --uid 1000 --home-dir /data lookalike && install -d -m 700 -o lookalike /data
COPY --from=build /opt/lookalike /opt/lookalike
# numba compiles for the processor that it runs on, so its cache is kept with the data. So are
# downloaded models, since /data is the home folder.
ENV PATH=/opt/lookalike/bin:$PATH \
    LOOKALIKE_DATA_DIR=/data \
    NUMBA_CACHE_DIR=/data/numba \
    PYTHONUNBUFFERED=1
USER 1000
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=3m CMD ["python", "-c", \
    "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
CMD ["lookalike", "serve", "--host", "0.0.0.0"]
