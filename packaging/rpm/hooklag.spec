Name: hooklag
Version: %{hooklag_version}
Release: 1
Summary: Latency tracer for payment callbacks
License: MIT, and for its libraries those in NOTICES
AutoReqProv: no
Requires(pre): /usr/sbin/useradd

%description
Attaches to a running webhook receiver with eBPF, and says whether the sender,
the proxy, the app's queue, the handler or the host's clock made callbacks late.

%install
cp -a "%{hooklag_root}/." "%{buildroot}"

%pre
id hooklag >/dev/null 2>&1 ||
	useradd --system --user-group --home-dir /var/lib/hooklag --shell /usr/sbin/nologin \
		--comment 'hooklag tracer' hooklag

%post
# The services are not enabled: the port to trace is the operator's choice.
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
	systemctl try-restart hooklag.service hooklag-export.service || true
fi

%preun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
	systemctl disable --now hooklag.service hooklag-export.service || true
fi

%files
%dir /etc/hooklag
%config(noreplace) /etc/hooklag/*.conf
/usr/bin/hooklag
/usr/lib/systemd/system/*.service
/usr/lib/sysusers.d/hooklag.conf
/usr/share/bash-completion/completions/hooklag
/usr/share/hooklag
/usr/share/man/man1/hooklag.1.gz
%dir /usr/share/doc/hooklag
%license /usr/share/doc/hooklag/LICENSE*
%license /usr/share/doc/hooklag/NOTICES
/usr/share/doc/hooklag/README.md
/usr/share/doc/hooklag/docs
