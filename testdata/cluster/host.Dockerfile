# The head, login and compute nodes: Torque, four users, and lanai's commands.
ARG TORQUE_IMAGE
ARG LANAI_IMAGE

FROM ${LANAI_IMAGE} AS lanai

FROM ${TORQUE_IMAGE}
USER root
RUN groupadd -g 7001 chem && groupadd -g 7002 phys \
 && useradd -m -s /bin/bash -u 7001 -g chem alice && useradd -m -s /bin/bash -u 7002 -g chem bob \
 && useradd -m -s /bin/bash -u 7003 -g phys carol && useradd -m -s /bin/bash -u 7004 -g phys dave
# A job's login shell would lose Torque's PATH.
RUN echo "export PATH=$PATH" >/etc/profile.d/lanai-cluster.sh
RUN mkdir /cluster && (umask 077 && head -c 128 /dev/urandom >/cluster/munge.key)
COPY nodes lanai.toml /cluster/
COPY start-host /usr/local/sbin/
COPY --from=lanai /usr/local/bin/lanai /usr/local/bin/
# All hosts that start from this image share one key, which the head admits with the saved line.
RUN lanai init --client lanai --root / | grep 'lanai admit' >/cluster/admit
ENTRYPOINT ["/usr/local/sbin/start-host"]
