FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
ENV GOOS=$TARGETOS GOARCH=$TARGETARCH
RUN scripts/build.sh /out/capsvc && scripts/licenses.sh >/out/THIRD-PARTY-LICENSES.txt

FROM scratch
# For a rediss:// server whose certificate comes from a public authority.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/capsvc /capsvc
COPY --from=build /src/LICENSE /out/THIRD-PARTY-LICENSES.txt /licenses/
USER 65532:65532
EXPOSE 7420
ENTRYPOINT ["/capsvc"]
CMD ["--listen=:7420"]
