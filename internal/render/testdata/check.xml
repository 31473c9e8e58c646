<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="rmemdiag" tests="7" failures="1" errors="0">
  <testsuite name="cache-1:6379" tests="7" failures="1" errors="0" skipped="5" time="1.3">
    <testcase name="big-key" classname="rmemdiag.cache-1:6379">
      <skipped message="Waived until 2026-04-14: queue:mailers holds 38 MiB (big-key, queue:*). Reason: drained nightly"></skipped>
    </testcase>
    <testcase name="blocking-commands" classname="rmemdiag.cache-1:6379">
      <skipped message="needs the slow log"></skipped>
    </testcase>
    <testcase name="client-buffers" classname="rmemdiag.cache-1:6379">
      <system-out>2. A subscriber is falling behind                                               info  client-buffers&#xA;   Client audit-tail (10.0.3.7:51234, last command psubscribe) holds 90 MiB of replies.&#xA;&#xA;   Fix                    Verdict&#xA;   Disconnect audit-tail  not-simulated  90 MiB at stake&#xA;&#xA;--verbose shows how to apply each fix.</system-out>
    </testcase>
    <testcase name="eviction-tuning" classname="rmemdiag.cache-1:6379">
      <skipped message="CONFIG is not allowed"></skipped>
    </testcase>
    <testcase name="expiry-tuning" classname="rmemdiag.cache-1:6379">
      <skipped message="CONFIG is not allowed"></skipped>
    </testcase>
    <testcase name="memory-full" classname="rmemdiag.cache-1:6379">
      <skipped message="reported as a symptom of volatile-without-ttl"></skipped>
    </testcase>
    <testcase name="volatile-without-ttl" classname="rmemdiag.cache-1:6379">
      <failure message="Nothing is left to evict" type="critical">1. Nothing is left to evict                                           critical  volatile-without-ttl&#xA;   The policy is volatile-lru, but 95% of key memory has no TTL.&#xA;   Writes are being refused (memory-full).&#xA;   render:*:html   3.0 GiB (±2%)  1.2M keys  no TTL  75% idle over a day&#xA;   user:*:profile  410 MiB (±2%)  140k keys  no TTL&#xA;&#xA;   Fix                               Verdict  Replayed over 24 h, partly guessed&#xA;   Give render:*:html a 6 h TTL      works    levels off at 1.4 GiB&#xA;   Raise maxmemory to 6 GiB          partial  full again in 19 h&#xA;   Set maxmemory-policy allkeys-lru  unsafe   can evict queue:mailers (Sidekiq)&#xA;&#xA;To fix 1: Give render:*:html a 6 h TTL (works)&#xA;  Dry run:&#xA;    redis-cli -h cache-1 --scan --pattern &#39;render:*:html&#39; | head&#xA;  Apply:&#xA;    redis-cli -h cache-1 --scan --pattern &#39;render:*:html&#39; | while read -r key; do redis-cli -h cache-1 EXPIRE &#34;$key&#34; 21600 NX; done&#xA;  Cost:    One pass over the keyspace. Nothing is deleted for 6 h.&#xA;  Undo:    PERSIST each key before it expires.&#xA;  To keep: Pass EX 21600 where the application writes these keys.&#xA;&#xA;--verbose shows how to apply each fix.</failure>
    </testcase>
    <system-out>3.9 of 4.0 GiB used, writes are being refused&#xA;Looked at 20,480 of 1.4M keys and at 310k names in 1.3 s. This run sent 82,000 commands, freed 59 expired keys.&#xA;Guessed for the replay: how skewed the reads are.&#xA;Skipped expiry-tuning, eviction-tuning: CONFIG is not allowed.&#xA;Skipped blocking-commands: needs the slow log.&#xA;Waived until 2026-04-14: queue:mailers holds 38 MiB (big-key, queue:*). Reason: drained nightly</system-out>
  </testsuite>
</testsuites>
