---
- name: See whether the host has an sshd
  ansible.builtin.stat:
    path: /etc/ssh/sshd_config
    get_checksum: false
  register: _genv_sshd_config

# At the top, because a line below a Match holds for that match only.
- name: Let sshd pass on the variables of `genv remote` if asked to
  ansible.builtin.blockinfile:
    path: /etc/ssh/sshd_config
    marker: "{{ _genv_marker }}"
    block: AcceptEnv GENV_*
    insertbefore: BOF
    state: "{{ 'present' if _genv_accept_env else 'absent' }}"
    validate: /usr/sbin/sshd -t -f %s
  register: _genv_sshd
  when: _genv_accept_env or _genv_sshd_config.stat.exists

# Not a handler, which a later failure would keep from running. Open connections stay.
- name: Have a running sshd read its settings again  # noqa: no-handler command-instead-of-module
  ansible.builtin.command: systemctl try-reload-or-restart {{ 'ssh' if ansible_facts.os_family == 'Debian' else 'sshd' }}.service
  changed_when: true
  when: _genv_sshd is changed
