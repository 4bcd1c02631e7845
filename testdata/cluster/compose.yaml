# Run this through ./cluster, which builds the images and sets the variables.

# Torque wants names that resolve both ways, also while their hosts are down.
x-hosts: &hosts
  - head:${SUBNET}.10
  - lanai:${SUBNET}.11
  - login:${SUBNET}.12
  - gpu1:${SUBNET}.21
  - gpu2:${SUBNET}.22
  - cpu1:${SUBNET}.23

x-node: &node
  image: ${HOST_IMAGE}
  command: node ${TORQUE_HOME}
  cap_add: [IPC_LOCK]   # pbs_mom exits unless it can lock its memory
  init: true
  extra_hosts: *hosts
  volumes: [home:/home]
  depends_on: {head: {condition: service_healthy}}

services:
  head:
    image: ${HOST_IMAGE}
    command: head ${TORQUE_HOME}
    init: true
    hostname: head
    extra_hosts: *hosts
    networks: {cluster: {ipv4_address: "${SUBNET}.10"}}
    volumes: [home:/home, "torque:${TORQUE_HOME}", config:/etc/lanai, socket:/run/lanai]
    healthcheck:
      test: test -e ${TORQUE_HOME}/configured && qstat -B
      interval: 2s
      retries: 60

  lanai:
    image: ${LANAI_IMAGE}
    hostname: lanai
    read_only: true
    cap_drop: [ALL]
    cap_add: [NET_BIND_SERVICE]
    extra_hosts: *hosts
    networks: {cluster: {ipv4_address: "${SUBNET}.11"}}
    volumes:
      - torque:${TORQUE_HOME}:ro
      - config:/etc/lanai:ro
      - socket:/run/lanai
      - state:/var/lib/lanai
    depends_on: {head: {condition: service_healthy}}

  login:
    <<: *node
    command: login ${TORQUE_HOME}
    hostname: login
    networks: {cluster: {ipv4_address: "${SUBNET}.12"}}

  gpu1:
    <<: *node
    hostname: gpu1
    networks: {cluster: {ipv4_address: "${SUBNET}.21"}}
  gpu2:
    <<: *node
    hostname: gpu2
    networks: {cluster: {ipv4_address: "${SUBNET}.22"}}
  cpu1:
    <<: *node
    hostname: cpu1
    networks: {cluster: {ipv4_address: "${SUBNET}.23"}}

networks:
  cluster:
    internal: true
    ipam: {config: [{subnet: "${SUBNET}.0/24"}]}

volumes: {home: {}, torque: {}, config: {}, socket: {}, state: {}}
