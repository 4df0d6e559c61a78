# The operator, and the binary that it copies into each runner's pod. Programs run in images of their own.
# `make dist` makes the same image with no Docker: keep internal/dist in step.
FROM --platform=$BUILDPLATFORM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags '-s -w' -o /stackyard ./cmd/stackyard \
    && mkdir -p /root-dirs/tmp /root-dirs/etc && chmod 1777 /root-dirs/tmp \
    && echo 'stackyard:x:1000:1000::/tmp:' >/root-dirs/etc/passwd

FROM scratch
COPY --from=build /root-dirs/ /
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /stackyard /usr/local/bin/stackyard
ENV PATH=/usr/local/bin
# The user of a restricted runner, so that it owns the files that this image lays out.
USER 1000:1000
ENTRYPOINT ["stackyard"]
