'''Faults injected into real stacks, with a shop's traffic around them, and what hooklag should say.

An incident is a function in faults/. It is staged twice: with its fault, and as a healthy control.

    @incident("not_acked", evidence=["401"])
    def wrong_signing_key(scene):
        """The app answers 401 to every Stripe event."""
        sites.serve(scene.rig, sites.haproxy, stacks.java)
        scene.trace()                           # starts the shop's traffic too
        scene.deliver_many(stripe, status=scene.fault(401, otherwise=200))

| Module       | Holds                                                                |
|--------------|----------------------------------------------------------------------|
| catalogue.py | @incident, and what an incident can expect                           |
| scene.py     | Scene: trace(), fault(), deliver(), deliver_many(), hang()           |
| sites.py     | A shop behind nginx, HAProxy or Caddy                                |
| providers.py | Fresh callbacks from Stripe, Alipay, WeChat Pay and a generic sender |
| visitors.py  | The rest of the port's traffic                                       |
| verdicts.py  | What `trace` and `diagnose` said                                     |
| grading.py   | Whether that is right, unknown or wrong                              |
| trial.py     | Stages one incident, and grades it                                   |

scripts/incidents and test_incidents.py run the catalogue.
'''
