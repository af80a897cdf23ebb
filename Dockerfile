FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN GOOS=$TARGETOS GOARCH=$TARGETARCH scripts/build.sh /out/capsvc

FROM scratch
# For a rediss:// server whose certificate comes from a public authority.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/capsvc /capsvc
USER 65532:65532
EXPOSE 7420
ENTRYPOINT ["/capsvc"]
CMD ["--listen=:7420"]
