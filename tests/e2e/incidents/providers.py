"""Callbacks that were sent just now, each for an event of its own.

Further arguments are orders for the receiver, such as sleep=600. They travel in the query, which
hooklag does not keep.
"""
import itertools
import json
import time
from datetime import datetime, timedelta, timezone
from typing import NamedTuple
from urllib.parse import urlencode

from harness import request

CHINA = timezone(timedelta(hours=8))
_serials = itertools.count(1)


class Callback(NamedTuple):
    path: str
    headers: dict
    body: str
    orders: dict

    def as_bytes(self):
        query = "?" + urlencode(self.orders) if self.orders else ""
        return request(self.path + query, self.body, self.headers)


def ago(seconds, zone=timezone.utc):
    return datetime.fromtimestamp(time.time() - seconds, zone)


def stripe(path="/webhooks/stripe", age_s=0, notes_bytes=1500, **orders):
    now_s = int(time.time())
    body = {"id": f"evt_{next(_serials)}", "object": "event", "created": now_s - age_s,
            "data": {"object": {"id": "ch_1", "description": "x" * notes_bytes}},
            "type": "charge.succeeded"}
    return Callback(path, {"Stripe-Signature": f"t={now_s},v1={'5e' * 32}"}, json.dumps(body),
                    orders)


def alipay(path="/notify/alipay", zone=CHINA, notes_bytes=300, **orders):
    """Its times name no zone, and are meant to be China's."""
    now = f"{ago(0, zone):%F %T}"
    body = {"gmt_payment": now, "notify_time": now, "subject": "x" * notes_bytes,
            "sign": "c2lnbg==", "notify_type": "trade_status_sync", "sign_type": "RSA2",
            "trade_status": "TRADE_SUCCESS", "notify_id": f"ali{next(_serials)}"}
    return Callback(path, {"Content-Type": "application/x-www-form-urlencoded; charset=utf-8"},
                    urlencode(body), orders)


def wechat(path="/notify/wechat", **orders):
    body = {"id": f"EV-{next(_serials)}", "create_time": ago(0, CHINA).isoformat("T", "seconds"),
            "event_type": "TRANSACTION.SUCCESS", "resource": {"ciphertext": "x" * 600}}
    return Callback(path, {"Wechatpay-Signature": "c2lnbg==",
                           "Wechatpay-Timestamp": int(time.time())}, json.dumps(body), orders)


def generic(path="/webhooks/gateway", event_id=None, sent_ago_s=0, paid_before_s=0, **orders):
    body = {"event_id": event_id or f"pay_{next(_serials)}",
            "notify_time": ago(sent_ago_s).isoformat(),
            "paid_time": ago(sent_ago_s + paid_before_s).isoformat()}
    return Callback(path, {}, json.dumps(body), orders)
