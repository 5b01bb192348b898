"""What turns a copy of an image into one guest."""

# These would change the controller's kernel, call out, or only cost time.
MASKED = """
    systemd-sysctl.service systemd-binfmt.service proc-sys-fs-binfmt_misc.automount systemd-modules-load.service
    systemd-timesyncd.service systemd-networkd.service systemd-resolved.service
    apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer fstrim.timer e2scrub_all.timer e2scrub_reap.service
    systemd-tmpfiles-clean.timer console-getty.service getty-static.service ldconfig.service
    systemd-journal-catalog-update.service systemd-firstboot.service sshd-keygen.service
""".split()  # noqa: SIM905

SSHD = """\
HostKey /etc/ssh/ssh_host_ed25519_key
AuthorizedKeysFile /etc/ssh/authorized_keys
PasswordAuthentication no
UsePAM no
"""


def customise(root, name, hosts, key):
    files = {
        "etc/hostname": f"{name}\n",
        "etc/hosts": "127.0.0.1 localhost\n" + "".join(f"{address} {host}\n" for host, address in hosts.items()),
        "etc/resolv.conf": "",
        "etc/machine-id": "",
        "etc/ssh/authorized_keys": key.with_suffix(".pub").read_text(),
        "etc/ssh/sshd_config.d/guest.conf": SSHD,
        "etc/sudoers.d/admin": "Defaults !fqdn, !use_pty, !pam_session\nadmin ALL=(ALL:ALL) NOPASSWD: ALL\n",
    }
    for path, text in files.items():
        (root / path).unlink(missing_ok=True)
        (root / path).write_text(text)
    for unit in MASKED:
        link = root / "etc/systemd/system" / unit
        link.unlink(missing_ok=True)
        link.symlink_to("/dev/null")
