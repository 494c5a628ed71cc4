"""The Faust worker. `service` runs it; `checkpoint` has the commit order that its promise rests on."""
