# shellcheck shell=sh
# Installs containerd and kubeadm $VERSION where they are missing, and prepares containerd and the kernel for a
# kubelet whose $CGROUP_DRIVER is systemd or cgroupfs. Follows packages.sh.

# Each minor version has a repository of its own, whose signing key expires some time after its support ends.
repository_failed() {
  rm -f /etc/apt/sources.list.d/kubernetes.list /etc/yum.repos.d/kubernetes.repo
  fail "Kubernetes $VERSION cannot be installed from $repository. If the errors before this one speak of an expired" \
    "key or a missing file, choose a supported version with --kubernetes-version"
}

if ! has containerd; then
  needs_download containerd
  if has apt-get; then
    apt_install containerd
  else
    add_docker_repository
    dnf -q -y install containerd.io
  fi
fi

if ! has kubeadm; then
  needs_download kubeadm
  repository=https://pkgs.k8s.io/core:/stable:/v$VERSION
  if has apt-get; then
    has curl || apt_install curl ca-certificates
    mkdir -p /etc/apt/keyrings
    curl -fsSL "$repository/deb/Release.key" -o /etc/apt/keyrings/kubernetes.asc || repository_failed
    echo "deb [signed-by=/etc/apt/keyrings/kubernetes.asc] $repository/deb/ /" >/etc/apt/sources.list.d/kubernetes.list
    (apt_install kubelet kubeadm kubectl) || repository_failed
    apt-mark hold kubelet kubeadm kubectl
  else
    printf '%s\n' '[kubernetes]' name=Kubernetes "baseurl=$repository/rpm/" gpgcheck=1 \
      "gpgkey=$repository/rpm/repodata/repomd.xml.key" >/etc/yum.repos.d/kubernetes.repo
    dnf -q -y install kubelet kubeadm kubectl || repository_failed
  fi
fi

# The settings of containerd's packages suit Docker, not the kubelet. A node that has joined is left as it is.
if [ ! -e /etc/kubernetes/kubelet.conf ]; then
  uses_systemd=false
  [ "$CGROUP_DRIVER" != systemd ] || uses_systemd=true
  edits="s/SystemdCgroup = .*/SystemdCgroup = $uses_systemd/"
  # kubeadm's packages and pod networks put their plugins there.
  [ ! -e /opt/cni/bin/loopback ] || edits="$edits; s|/usr/lib/cni|/opt/cni/bin|"
  settings=/etc/containerd/config.toml
  if grep -qs '^disabled_plugins *=.*["'\''.]cri["'\'']' $settings; then
    sed -i.before-runnel -E '/^disabled_plugins/ s/["'\'']([a-z0-9.]*\.)?cri["'\''],? *//' $settings
    restart=true
  fi
  containerd config dump >"$RUNNEL_FILES/now.toml"
  sed "$edits" "$RUNNEL_FILES/now.toml" >"$RUNNEL_FILES/wanted.toml"
  if [ "$(cat "$RUNNEL_FILES/now.toml")" != "$(cat "$RUNNEL_FILES/wanted.toml")" ]; then
    [ ! -e $settings ] || [ -e $settings.before-runnel ] || cp $settings $settings.before-runnel
    install -D -m 644 "$RUNNEL_FILES/wanted.toml" $settings
    restart=true
  fi
  [ -z "${restart:-}" ] || systemctl try-restart containerd
fi

# A kernel may have these built in.
grep -qw overlay /proc/filesystems || need_module overlay
[ -d /proc/sys/net/bridge ] || need_module br_netfilter
mkdir -p /etc/modules-load.d /etc/sysctl.d
printf '%s\n' overlay br_netfilter >/etc/modules-load.d/kubernetes.conf
echo 'net.ipv4.ip_forward = 1' >/etc/sysctl.d/kubernetes.conf
sysctl -qp /etc/sysctl.d/kubernetes.conf
systemctl -q enable kubelet
systemctl -q enable --now containerd
kubeadm version -o short
