---
- name: Write the shell set-up, the tmpfiles rule and the units
  gpufleet.nvidia._install:
    files:
      - {path: "{{ _genv_home }}/relay/nvidia-smi", content: "{{ lookup('file', 'relay.py') }}\n", mode: "0755"}
      - {path: "{{ _genv_home }}/monitor.py", content: "{{ lookup('file', 'monitor.py') }}\n"}
      - {path: "{{ _genv_home }}/genv.bash", content: "{{ lookup('template', 'genv.bash.j2') }}"}
      - {path: "{{ _genv_profile }}", content: "{{ lookup('template', 'profile.sh.j2') }}"}
      - {path: /usr/local/bin/genv, content: "{{ lookup('template', 'command.sh.j2') }}", mode: "0755"}
      - {path: "{{ _genv_tmpfiles }}", content: "{{ lookup('template', 'tmpfiles.conf.j2') }}"}
      - {path: "{{ _genv_units }}-boot.service", content: "{{ lookup('template', 'boot.service.j2') }}"}
      - path: "{{ _genv_units }}-enforce.service"
        content: "{{ lookup('template', 'enforce.service.j2') if _genv_wanted.enforce else omit }}"
      - path: "{{ _genv_units }}-monitor.service"
        content: "{{ lookup('template', 'monitor.service.j2') if _genv_wanted.monitor else omit }}"
    units:
      - {name: gpufleet-genv-boot.service, enabled: true}
      - name: gpufleet-genv-enforce.service
        enabled: "{{ _genv_wanted.enforce }}"
        started: "{{ _genv_wanted.enforce }}"
        restart: "{{ _genv_wanted.enforce and _genv_applied is changed }}"
      - name: gpufleet-genv-monitor.service
        enabled: "{{ _genv_wanted.monitor }}"
        started: "{{ _genv_wanted.monitor }}"
        restart: "{{ _genv_wanted.monitor and _genv_applied is changed }}"
  vars:
    _genv_wanted: "{{ _genv_plan.settings.units }}"

# At the top, because the file returns early for `ssh HOST COMMAND`. RHEL's /etc/bashrc reads /etc/profile.d itself.
- name: Reach non-login shells too
  ansible.builtin.blockinfile:
    path: /etc/bash.bashrc
    marker: "{{ _genv_marker }}"
    block: if [ -r {{ _genv_profile }} ]; then . {{ _genv_profile }}; fi
    insertbefore: BOF
  when: ansible_facts.os_family == 'Debian'
