# An image of a Torque that is already installed. The build's context is its prefix.

# Must be able to run that Torque: the distribution it was built on, or a later one.
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BASE_IMAGE}
ARG PREFIX
# Torque's programs look for each other where they were installed.
COPY . ${PREFIX}/
ENV PATH=${PREFIX}/bin:${PREFIX}/sbin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

ARG PACKAGES
RUN set -e; \
    printf '%s\n' "$PREFIX/lib" "$PREFIX/lib64" >/etc/ld.so.conf.d/torque.conf; ldconfig; \
    missing() { ldd "$PREFIX/sbin/pbs_server" "$PREFIX/sbin/pbs_mom" "$PREFIX/bin/qmgr" | grep 'not found' || ! command -v ssh >/dev/null; }; \
    if missing && command -v apt-get; then \
        apt-get update; \
        apt-get install -y --no-install-recommends libxml2 libtirpc3 libreadline8 openssh-client $PACKAGES; \
    elif missing; then \
        yum install -y libxml2 libtirpc readline openssh-clients $PACKAGES; \
    fi; \
    if missing; then echo 'Name the packages with these libraries in TORQUE_PACKAGES.' >&2; exit 1; fi
