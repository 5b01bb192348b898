---
- name: Check the variables and the host
  gpufleet.nvidia._genv_setup:
    step: plan
    settings: "{{ _genv_variables }}"
  register: _genv_plan

- name: Fetch what the install needs
  when: _genv_plan.build
  block:
    - name: Check the folder of wheels
      ansible.builtin.assert:
        that: _genv_wheels | length > 0
        fail_msg: genv_wheel_dir is {{ genv_wheel_dir }}, and the controller has no *.whl file there.
        quiet: true
      when: _genv_wheel_dir is truthy

    - name: Install Debian's package for virtual environments
      ansible.builtin.apt:
        name: python3-venv
        cache_valid_time: 86400
      when:
        - ansible_facts.os_family == 'Debian'
        - _genv_plan.lacks_ensurepip
        - _genv_wheels | map('basename') | select('match', 'pip-') | length == 0

    - name: Copy the wheels
      ansible.builtin.copy:
        src: "{{ item }}"
        dest: "{{ _genv_home }}/wheels/"
        mode: "0644"
        directory_mode: "0755"
      loop: "{{ _genv_wheels }}"
      diff: false
      when: not ansible_check_mode

- name: Stop the root service before its folder may be opened to everyone
  ansible.builtin.systemd_service:
    name: gpufleet-genv-enforce.service
    state: stopped
  when: _genv_plan.ends_enforce

- name: Install genv and prepare its state folder
  gpufleet.nvidia._genv_setup:
    step: apply
    settings: "{{ _genv_variables }}"
    from_wheels: "{{ _genv_wheel_dir is truthy }}"
    index_url: "{{ genv_index_url | default('', true) | trim or omit }}"
  register: _genv_applied
  when: _genv_plan.changes | length > 0 and not ansible_check_mode

- name: Install gpufleet, which the command and the services run
  ansible.builtin.include_role:
    name: gpufleet.nvidia.node_tool
