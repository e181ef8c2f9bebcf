<?xml version="1.0" encoding="UTF-8"?>
<!-- {{ crate::report::folder::SIGNATURE }} -->
{% let failures = self.with(Verdict::Invalid) -%}
{% let errors = self.with(Verdict::Unknown) -%}
{% let time = format!("{:.3}", self.report.wall_seconds) -%}
<testsuites name="ruckus" tests="{{ tests.len() }}" failures="{{ failures }}" errors="{{ errors }}" time="{{ time }}">
  <testsuite name="{{ report.settings.title() }}" tests="{{ tests.len() }}" failures="{{ failures }}" errors="{{ errors }}" skipped="0" time="{{ time }}">
    <properties>
      {%- for (name, value) in report.settings.list() %}
      <property name="{{ name }}" value="{{ value }}"/>
      {%- endfor %}
      <property name="runs" value="{{ report.tally.runs }}"/>
      <property name="digest" value="{{ report.tally.digest }}"/>
    </properties>
    {%- for test in tests %}
    <testcase classname="ruckus.{{ report.settings.workload }}" name="{{ test.name }}">
      {%- match test.verdict %}
      {%- when Verdict::Invalid %}
      <failure type="{{ test.kind }}" message="{{ test.message }}">{{ test.details }}</failure>
      {%- when Verdict::Unknown %}
      <error type="{{ test.kind }}" message="{{ test.message }}">{{ test.details }}</error>
      {%- when Verdict::Valid %}
      <system-out>{{ test.message }}{{ test.details }}</system-out>
      {%- endmatch %}
    </testcase>
    {%- endfor %}
  </testsuite>
</testsuites>
