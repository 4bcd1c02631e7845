# An image of the Torque that a distribution packages. It needs no context.

# Fedora, or another that has dnf and these packages.
ARG BASE_IMAGE=fedora:latest

FROM ${BASE_IMAGE}
RUN dnf install -y torque torque-server torque-mom torque-client munge openssh-clients shadow-utils \
 && dnf clean all
