# What must hold for claims of either mode.
include: [engine.yaml]
always:
  - name: from the first call as the last, only that holder is called about the claim
    cel: >-
      calls.all(l, !l.json.claim.last || calls.all(c, c.seq < l.seq || c.json.claim.id != l.json.claim.id ||
        c.json.parent.metadata.uid == l.json.parent.metadata.uid))
  - name: the last is called only once every other holder has finalized
    cel: >-
      calls.all(l, !l.json.claim.last || calls.all(c, c.json.claim.id != l.json.claim.id ||
        calls.exists(f, f.json.finalizing && f.seq <= l.seq && f.json.parent.metadata.uid == c.json.parent.metadata.uid)))
finally:
  - name: every claim was cleaned up, unless a parent still holds it
    cel: >-
      calls.all(c, calls.exists(l, l.json.claim.last && l.json.claim.id == c.json.claim.id) ||
        objects('claims').exists(k, k.spec.id == c.json.claim.id && size(objects('widgets')) > 0))
