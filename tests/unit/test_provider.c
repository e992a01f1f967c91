#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "base/array.h"
#include "provider/profiles.h"
#include "provider/provider.h"

/* 2026-03-01T01:30:00Z, which is 09:30 in Manila and Shanghai. */
#define AT(seconds) ((1772328600 + (seconds)) * INT64_C(1000000))
#define NONE NUMBER_NULL

static struct provider_set *set;
static struct provider_reading *reading;
static const struct provider_facts *facts;
static char error[1024], warning[512];
static int warnings;

static void on_warning(const char *message)
{
	snprintf(warning, sizeof(warning), "%s", message);
	warnings++;
}

static void start_with(const struct provider_route *routes, size_t count)
{
	provider_end(reading);
	provider_set_free(set);
	reading = NULL;
	warnings = 0;
	set = provider_set_new(routes, count, on_warning, error, sizeof(error));
}

#define start(...)                                                                                 \
	start_with((struct provider_route[]){__VA_ARGS__},                                         \
		   ARRAY_SIZE(((struct provider_route[]){__VA_ARGS__})))

/* `headers` is "name:value\n" for each. */
static void begin(const char *path, const char *headers)
{
	provider_end(reading);
	reading = provider_begin(set);
	for (const char *line = headers, *end; (end = strchr(line, '\n')); line = end + 1) {
		const char *colon = strchr(line, ':');

		provider_header(reading, line, colon - line, colon + 1, end - colon - 1);
	}
	provider_path(reading, path, strlen(path));
}

static void post(const char *path, const char *headers, const char *body)
{
	size_t length = strlen(body);

	begin(path, headers);
	provider_body(reading, (const uint8_t *)body, length / 2);
	provider_body(reading, (const uint8_t *)body + length / 2, length - length / 2);
	facts = provider_request_end(reading, true);
}

static enum truth acked(int status, const char *body)
{
	provider_response_body(reading, (const uint8_t *)body, strlen(body));
	return provider_acked(reading, status, false);
}

static const struct sample {
	const char *provider, *headers, *body, *type;
	int64_t paid_at, sent_at, attempt_sent_at;
	const char *good_answer, *bad_answer;
	int bad_status;
} samples[] = {
	{"antom", "client-id:C\nsignature:s\nrequest-time:1772328602000\n",
	 "{\"result\":{\"paymentId\":\"no\"},\"notifyType\":\"PAYMENT_RESULT\",\"paymentId\":\"E1\",\"paymentTime\":\"2026-03-01T09:30:00+08:00\"}",
	 "PAYMENT_RESULT", AT(0), NONE, AT(2), "{\"result\": {\"resultStatus\": \"S\"}}",
	 "{\"resultStatus\":\"S\",\"result\":{\"resultStatus\":\"F\"}}", 200},
	{"xendit", "webhook-id:no\nwebhook-signature:s\nx-callback-token:s\n",
	 "{\"id\":\"no\",\"event\":\"ewallet.capture\",\"data\":{\"id\":\"E1\",\"updated\":\"2026-03-01T01:30:00.000000000Z\"}}",
	 "ewallet.capture", AT(0), NONE, NONE, "", "", 302},
	{"xendit", "x-callback-token:s\n",
	 "{\"event\":\"payment.capture\",\"data\":{\"payment_id\":\"E1\"}}", "payment.capture",
	 NONE, NONE, NONE, "", "", 401},
	{"xendit", "x-callback-token:s\n",
	 "{\"id\":\"E1\",\"status\":\"PAID\",\"paid_at\":\"2026-03-01T01:30:00Z\"}", "PAID", AT(0),
	 NONE, NONE, "", "", 0},
	{"paymongo", "paymongo-signature:t=1772328602,te=,li=00\n",
	 "{\"data\":{\"attributes\":{\"data\":{\"id\":\"no\",\"attributes\":{\"paid_at\":1772328600}},\"type\":\"payment.paid\"},\"id\":\"E1\"}}",
	 "payment.paid", AT(0), NONE, AT(2), "", "", 500},
	{"maya", "",
	 "{\"id\":\"E1\",\"status\":\"PAYMENT_SUCCESS\",\"updatedAt\":\"2026-03-01T01:30:00.000Z\"}",
	 "PAYMENT_SUCCESS", AT(0), NONE, NONE, "", "", 204},
	{"wechat-v2", "",
	 "<xml><return_code><![CDATA[SUCCESS]]></return_code>\n<time_end>20260301093000</time_end><transaction_id> <![CDATA[E]]>&#49; </transaction_id></xml>",
	 "", AT(0), NONE, NONE, "<xml><return_code><![CDATA[SUCCESS]]></return_code></xml>",
	 "<xml><return_code>FAIL</return_code><return_msg>SUCCESS</return_msg></xml>", 200},
	{"wechat-v3", "wechatpay-signature:s\nwechatpay-timestamp:1772328602\n",
	 "{\"id\":\"E1\",\"create_time\":\"2026-03-01T09:30:01+08:00\",\"event_type\":\"TRANSACTION.SUCCESS\"}",
	 "TRANSACTION.SUCCESS", NONE, AT(1), AT(2), "", "", 202},
	{"alipay", "",
	 "gmt_payment=2026-03-01+09%3A30%3a00&notify_time=2026-03-01%2009:30:02&sign_type=RSA2&notify_type=t&trade_status=TRADE_SUCCESS&notify_id=E1",
	 "TRADE_SUCCESS", AT(0), NONE, AT(2), "success", "success\n", 200},
	{"unionpay", "", "signMethod=01&respCode=00&txnTime=20260301093000&queryId=E1\r\n", "",
	 NONE, NONE, NONE, "", "", 204},
	{"stripe", "stripe-signature:v1=00, t=1772328602\n",
	 "\xef\xbb\xbf {\"data\":{\"object\":{\"id\":\"no\",\"created\":1}},\"id\":\"E1\",\"created\":1772328600,\"type\":\"charge.succeeded\"}",
	 "charge.succeeded", AT(0), NONE, AT(2), "", "", 400},
	{"adyen", "",
	 "{\"notificationItems\":[{\"NotificationRequestItem\":{\"eventCode\":\"CAPTURE\",\"eventDate\":\"2026-03-01T02:30:00+01:00\",\"pspReference\":\"E1\"}},{\"NotificationRequestItem\":{\"pspReference\":\"no\"}}]}",
	 "CAPTURE", AT(0), NONE, NONE, "", "", 403},
	{"paypal", "paypal-transmission-id:no\npaypal-transmission-time:2026-03-01T01:30:02Z\n",
	 "{\"id\":\"E1\",\"event_type\":\"PAYMENT.CAPTURE.COMPLETED\",\"resource\":{\"update_time\":\"2026-03-01T01:30:00Z\"}}",
	 "PAYMENT.CAPTURE.COMPLETED", AT(0), NONE, AT(2), "", "", 503},
	{"standard-webhooks", "svix-id:E1\nsvix-timestamp:1772328602\nsvix-signature:s\n",
	 "{\"type\":\"paid\",\"event_id\":\"no\",\"timestamp\":\"2026-03-01T01:30:00Z\"}", "paid",
	 AT(0), NONE, AT(2), "", "", 429},
	{"adyen-platform", "",
	 "{\"data\":{\"id\":\"E1\"},\"environment\":\"test\",\"timestamp\":\"2026-03-01T01:30:00Z\",\"type\":\"balancePlatform.transfer.created\"}",
	 "balancePlatform.transfer.created", AT(0), NONE, NONE, "", "", 401},
	{"paypal-ipn", "",
	 "payment_date=17%3A30%3A00+Feb+28%2C+2026+PST&payment_status=Completed&verify_sign=s&txn_id=E1&ipn_track_id=no",
	 "Completed", AT(0), NONE, NONE, "", "", 204},
	{"razorpay", "x-razorpay-signature:s\nx-razorpay-event-id:E1\n",
	 "{\"event\":\"payment.captured\",\"payload\":{\"payment\":{\"entity\":{\"created_at\":1}}},\"created_at\":1772328600}",
	 "payment.captured", AT(0), NONE, NONE, "", "", 302},
	{"shopify",
	 "x-shopify-topic:orders/paid\nx-shopify-webhook-id:E1\nx-shopify-triggered-at:2026-03-01T01:30:00.000000999Z\n",
	 "{\"id\":7}", "orders/paid", AT(0), NONE, NONE, "", "", 301},
	{"paddle", "paddle-signature:ts=1772328602;h1=00\n",
	 "{\"event_id\":\"E1\",\"event_type\":\"transaction.paid\",\"occurred_at\":\"2026-03-01T01:30:00Z\",\"notification_id\":\"no\"}",
	 "transaction.paid", AT(0), NONE, AT(2), "", "", 204},
	{"square",
	 "x-square-hmacsha256-signature:s\nsquare-initial-delivery-timestamp:2026-03-01T01:30:01Z\n",
	 "{\"type\":\"payment.updated\",\"event_id\":\"E1\",\"created_at\":\"2026-03-01T01:30:00Z\"}",
	 "payment.updated", AT(0), AT(1), NONE, "", "", 400},
	{"checkout.com", "cko-invocation-id:no\n",
	 "{\"id\":\"E1\",\"type\":\"payment_captured\",\"created_on\":\"2026-03-01T01:30:00.0000000Z\"}",
	 "payment_captured", AT(0), NONE, NONE, "", "", 400},
	{"paystack", "x-paystack-signature:s\n",
	 "{\"event\":\"charge.success\",\"data\":{\"id\":\"E1\",\"paid_at\":\"2026-03-01T01:30:00Z\"}}",
	 "charge.success", AT(0), NONE, NONE, "", "", 204},
	{"mollie", "x-mollie-signature:s\n",
	 "{\"resource\":\"event\",\"id\":\"E1\",\"type\":\"payment-link.paid\",\"createdAt\":\"2026-03-01T01:30:00Z\"}",
	 "payment-link.paid", AT(0), NONE, NONE, "", "", 204},
	{"midtrans", "",
	 "{\"transaction_time\":\"2026-03-01 08:00:00\",\"transaction_status\":\"settlement\",\"transaction_id\":\"E1\",\"signature_key\":\"s\",\"settlement_time\":\"2026-03-01 08:30:00\"}",
	 "settlement", AT(0), NONE, NONE, "", "", 404},
	{"mercadopago", "x-signature:ts=1772328602000,v1=00\n",
	 "{\"action\":\"payment.created\",\"data\":{\"id\":\"no\"},\"date_created\":\"2026-03-01T01:30:00Z\",\"id\":\"E1\",\"type\":\"payment\"}",
	 "payment.created", AT(0), NONE, AT(2), "", "", 204},
	{"braintree", "", "bt_signature=a%7Cb&bt_payload=AAAA", "", NONE, NONE, NONE, "", "", 302},
	{"gocardless", "webhook-signature:s\norigin:https://api.gocardless.com\n",
	 "{\"events\":[{\"id\":\"E1\",\"created_at\":\"2026-03-01T01:30:00Z\",\"action\":\"confirmed\"},{\"id\":\"no\"}]}",
	 "confirmed", AT(0), NONE, NONE, "", "", 498},
	{"generic", "",
	 "{\"event_id\":\"E\\u0031\",\"paid_time\":1772328600000,\"notify_time\":\"2026-03-01T09:30:01+08:00\"}",
	 "", AT(0), AT(1), NONE, "", "", 404},
};

static const struct sample *sample_of(const char *provider)
{
	for (size_t i = 0; i < ARRAY_SIZE(samples); i++)
		if (!strcmp(samples[i].provider, provider))
			return &samples[i];
	return NULL;
}

/* Starts a set for the sample, with a route if its profile has no signs. Returns its path. */
static const char *start_for(const struct sample *sample, const char *zone)
{
	for (size_t i = 0; i < profile_count; i++)
		if (!strcmp(profiles[i]->name, sample->provider) && !profiles[i]->signs[0]) {
			start({.path = "/routed", .name = sample->provider}, {.zone = zone});
			return "/routed/paid";
		}
	start({.zone = zone});
	return "/";
}

static void every_profile_has_a_sample_and_is_offered_by_name(void **state)
{
	(void)state;
	start({.name = "no such"});
	assert_null(set);
	for (size_t i = 0; i < profile_count; i++) {
		const struct profile *each = profiles[i];

		if (!sample_of(each->name))
			fail_msg("%s has no entry in samples[]", each->name);
		if (i && profiles[i - 1]->is_generic && !each->is_generic)
			fail_msg("%s must come before %s", each->name, profiles[i - 1]->name);
		assert_non_null(strstr(error, each->name));
	}
}

static void reads_every_profile(void **state)
{
	(void)state;
	for (const struct sample *sample = samples; sample < samples + ARRAY_SIZE(samples);
	     sample++) {
		const char *path = start_for(sample, "-05:00");

		post(path, sample->headers, sample->body);
		assert_non_null(facts->provider);
		assert_string_equal(facts->provider, sample->provider);
		assert_string_equal(facts->event_id,
				    strcmp(sample->provider, "braintree") ? "E1" : "");
		assert_string_equal(facts->event_type, sample->type);
		assert_int_equal(facts->paid_at, sample->paid_at);
		assert_int_equal(facts->sent_at, sample->sent_at);
		assert_int_equal(facts->attempt_sent_at, sample->attempt_sent_at);
		assert_int_equal(acked(200, sample->good_answer), TRUTH_TRUE);
		assert_int_equal(provider_acked(reading, 500, false), TRUTH_FALSE);

		post(path, sample->headers, sample->body);
		assert_int_equal(acked(sample->bad_status, sample->bad_answer), TRUTH_FALSE);
		assert_int_equal(warnings, 0);
	}
}

static void never_takes_part_of_a_value_from_a_cut_body(void **state)
{
	(void)state;
	for (const struct sample *sample = samples; sample < samples + ARRAY_SIZE(samples);
	     sample++) {
		const char *path = start_for(sample, NULL);

		for (size_t length = 0; length < strlen(sample->body); length++) {
			begin(path, sample->headers);
			provider_body(reading, (const uint8_t *)sample->body, length);
			provider_body(reading, NULL, 10);
			facts = provider_request_end(reading, true);
			if (facts->event_id[0])
				assert_string_equal(facts->event_id, "E1");
			if (facts->paid_at != NONE)
				assert_int_equal(facts->paid_at, sample->paid_at);
		}
		assert_int_equal(warnings, 0);
	}
}

static void keeps_what_precedes_a_fault_and_nothing_of_the_last_request(void **state)
{
	(void)state;
	start({0});
	post("/", "", "{\"event_id\":42,oops,\"paid_time\":1772328600}");
	assert_string_equal(facts->event_id, "42");
	assert_int_equal(facts->paid_at, NONE);
	post("/", "x-callback-token:s\n", "{\"id\":\"second best\",oops,\"data\":{\"id\":\"E1\"}}");
	assert_string_equal(facts->event_id, "");
	post("/", "client-id:1\n", "{\"data\":{\"event_id\":\"nested\"},\"event_id\":null}");
	assert_null(facts->provider);
	assert_string_equal(facts->event_id, "");
	assert_int_equal(acked(200, ""), TRUTH_NULL);
}

static void does_not_judge_an_answer_that_it_could_not_read(void **state)
{
	(void)state;
	const char *alipay = "notify_id=1&notify_type=t&sign_type=s";
	const struct sample *antom = sample_of("antom");
	char padded[PROVIDER_ANSWER_MAX + 64];

	start({0});
	post("/", "", alipay);
	assert_int_equal(acked(200, ""), TRUTH_FALSE);
	assert_int_equal(provider_acked(reading, 200, true), TRUTH_NULL);
	provider_response_body(reading, NULL, 7);
	assert_int_equal(provider_acked(reading, 200, false), TRUTH_NULL);

	snprintf(padded, sizeof(padded), "%*s%s", PROVIDER_ANSWER_MAX, "", antom->good_answer);
	post("/", "", alipay);
	assert_int_equal(acked(200, padded), TRUTH_FALSE);
	post("/", antom->headers, antom->body);
	assert_int_equal(acked(200, padded), TRUTH_NULL);

	begin("/", "");
	provider_response_body(reading, (const uint8_t *)"success", 7);
	provider_body(reading, (const uint8_t *)alipay, strlen(alipay));
	provider_request_end(reading, true);
	assert_int_equal(provider_acked(reading, 200, false), TRUTH_TRUE);
}

static void reads_gbk_where_it_is_declared(void **state)
{
	(void)state;
	/* The second character ends in a backslash. */
	static const char *const cases[][2] = {
		{"content-type:application/json; Charset=\"GBK\"\n", "{\"r\":\"\xd6\xa7\xd5\\\"}"},
		{"", "<?xml version='1.0' encoding='gb2312'?><a><r>\xd6\xa7\xd5\\</r></a>"},
		{"", "r=%D6%A7%D5%5C&charset=GBK"},
		{"content-type:application/x-www-form-urlencoded;charset=gbk\n",
		 "r=\xd6\xa7\xd5\\"},
		{"", "r=%E6%94%AF%E8%AA%A0&charset=utf-8"},
	};

	start({.id = "json:r|xml:r|form:r"});
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		post("/", cases[i][0], cases[i][1]);
		assert_string_equal(facts->event_id, "\u652f\u8aa0");
	}
	post("/", "", "<a><b>\xd6\xa7\xff</b><n:r>1</n:r></a>");
	assert_string_equal(facts->event_id, "1");
	post("/", "", "{\"r\":\"1\xff\"}");
	assert_string_equal(facts->event_id, "1\ufffd");
}

static void applies_flags_only_to_senders_without_a_profile(void **state)
{
	(void)state;
	start({.id = "json:$.orders[1].ref",
	       .paid_at = "json:t",
	       .sent_at = "Header: X-Sent",
	       .zone = "Asia/Manila"});
	post("/", "x-sent:Sun, 01 Mar 2026 01:30:01 GMT\n",
	     "{\"event_id\":\"no\",\"orders\":[null,{\"ref\":7}],\"t\":\"2026-03-01 09:30:00\"}");
	assert_string_equal(facts->provider, "custom");
	assert_string_equal(facts->event_id, "7");
	assert_int_equal(facts->paid_at, AT(0));
	assert_int_equal(facts->sent_at, AT(1));
	assert_int_equal(acked(204, ""), TRUTH_TRUE);

	post("/", "", "{\"event_id\":\"g\",\"t\":1772328600}");
	assert_string_equal(facts->provider, "generic");
	assert_int_equal(facts->paid_at, AT(0));

	post("/", "stripe-signature:s\n", "{\"id\":\"s\",\"orders\":[0,{\"ref\":7}]}");
	assert_string_equal(facts->event_id, "s");

	post("/", "", "{}");
	assert_null(facts->provider);
}

static void takes_the_longest_path_and_lets_it_amend_a_profile(void **state)
{
	(void)state;
	start({.path = "/pay/ali", .name = "Alipay", .id = "form:trade_no", .zone = "UTC"},
	      {.path = "/pay", .name = "bank", .id = "header:X-Ref;id", .type = "xml:kind"},
	      {.path = "/gcash", .zone = "+08:00"});
	post("/pay/ali", "", "notify_id=no&trade_no=9&gmt_payment=2026-03-01+01:30:00");
	assert_string_equal(facts->provider, "alipay");
	assert_string_equal(facts->event_id, "9");
	assert_int_equal(facts->paid_at, AT(0));
	assert_int_equal(acked(200, "ok"), TRUTH_FALSE);

	post("/pay/other", "stripe-signature:s\nx-ref:v=1; id=8\n", "<a><kind>refund</kind></a>");
	assert_string_equal(facts->provider, "bank");
	assert_string_equal(facts->event_id, "8");
	assert_string_equal(facts->event_type, "refund");

	post("/gcash", "", "{\"event_id\":1,\"paid_time\":\"2026-03-01 09:30:00\"}");
	assert_int_equal(facts->paid_at, AT(0));
}

#define STRIPE_CHARGE                                                                              \
	"{\"data\":{\"object\":{\"id\":\"P1\",\"metadata\":{\"cart\":\"O1\"}}},\"type\":\"charge.succeeded\"}"
#define ALIPAY_TRADE "notify_id=E1&notify_type=t&sign_type=s&trade_no=P1&out_trade_no=O1"

static void assert_ids(const char *provider, const char *payment_id, const char *order_id)
{
	assert_string_equal(facts->provider ?: "", provider);
	assert_string_equal(facts->payment_id, payment_id);
	assert_string_equal(facts->order_id, order_id);
}

static void payment_and_order_flags_follow_the_id_flag(void **state)
{
	(void)state;
	start({.id = "json:ref",
	       .payment_id = "json:type",
	       .order_id = "json:data.object.metadata.cart|json:order"});
	post("/", "", "{\"ref\":1,\"type\":\"P2\",\"order\":2}");
	assert_ids("custom", "P2", "2");
	post("/", "stripe-signature:s\n", STRIPE_CHARGE);
	assert_ids("stripe", "P1", "");
	post("/cart", "", "{\"order\":2}");
	assert_ids("", "", "");
}

static void payment_and_order_flags_alone_fill_in_what_a_profile_lacks(void **state)
{
	(void)state;
	start({.payment_id = "json:type", .order_id = "json:data.object.metadata.cart|json:order"});
	post("/", "stripe-signature:s\n", STRIPE_CHARGE);
	assert_ids("stripe", "P1", "O1");
	post("/", "", "{\"order\":2}");
	assert_ids("custom", "", "2");
}

static void a_section_with_only_those_ids_keeps_the_profile(void **state)
{
	(void)state;
	start({.path = "/any", .order_id = "json:data.object.metadata.cart|form:notify_id"},
	      {.path = "/bank", .name = "bank", .payment_id = "form:trade_no"});
	post("/any", "stripe-signature:s\n", STRIPE_CHARGE);
	assert_ids("stripe", "P1", "O1");
	post("/any", "", ALIPAY_TRADE);
	assert_ids("alipay", "P1", "E1");
	post("/any", "", "{}");
	assert_ids("", "", "");
	post("/bank", "", ALIPAY_TRADE);
	assert_ids("bank", "P1", "");
}

static void keeps_only_the_event_id_where_told_to(void **state)
{
	(void)state;
	start({.event_id_only = true, .order_id = "form:sign_type"},
	      {.path = "/ali", .name = "alipay", .order_id = "form:notify_type"});
	for (int i = 0; i < 2; i++) {
		post(i ? "/ali" : "/", "", ALIPAY_TRADE);
		assert_ids("alipay", "", "");
		assert_string_equal(facts->event_id, "E1");
	}

	start({.path = "/private", .event_id_only = true});
	post("/private/1", "", ALIPAY_TRADE);
	assert_ids("alipay", "", "");
	post("/other", "", ALIPAY_TRADE);
	assert_ids("alipay", "P1", "O1");

	/* A request whose path could not be decoded may be under the section. */
	provider_end(reading);
	reading = provider_begin(set);
	provider_miss_headers(reading);
	provider_body(reading, (const uint8_t *)ALIPAY_TRADE, strlen(ALIPAY_TRADE));
	facts = provider_request_end(reading, true);
	assert_ids("alipay", "", "");
}

static void takes_no_second_choice_in_place_of_a_compressed_field(void **state)
{
	(void)state;
	start({.id = "json:id|header:x-id"});
	post("/", "x-id:no\ncontent-encoding:gzip\n", "\x1f\x8b\x08");
	assert_string_equal(facts->event_id, "");
}

static void warns_once_of_a_time_without_a_zone_and_quotes_no_value(void **state)
{
	(void)state;
	start({0});
	for (int i = 0; i < 3; i++)
		post("/", "",
		     "{\"event_id\":1,\"paid_time\":\"2026-03-01 09:30:00\",\"notify_time\":\"2026-03-01 09:30:01\"}");
	assert_int_equal(facts->paid_at, NONE);
	assert_int_equal(warnings, 1);
	assert_non_null(strstr(warning, "paid_time"));
	assert_non_null(strstr(warning, "--zone"));

	start({.zone = "UTC"});
	post("/", "", "{\"event_id\":1,\"paid_time\":\"2026-03-01\",\"notify_time\":\"secret\"}");
	assert_int_equal(facts->paid_at, NONE);
	assert_int_equal(warnings, 1);
	assert_null(strstr(warning, "2026"));
}

static void refuses_a_bad_route_and_says_what_to_write(void **state)
{
	(void)state;
	static const struct {
		struct provider_route route;
		const char *advice;
	} cases[] = {
		{{.id = "order.id"}, "bad id field 'order.id': write json:a.b"},
		{{.paid_at = "json:"}, "bad paid-at field"},
		{{.payment_id = "pay"}, "bad payment-id field 'pay'"},
		{{.order_id = "form:"}, "bad order-id field"},
		{{.id = "xml:a/b"}, "xml:name"},
		{{.id = "json:a.b.c.d.e.f.g.h.i.j.k.l.m.n.o.p.q"}, "at most 16"},
		{{.id = "form:a|form:b|form:c|form:d"}, "at most 3"},
		{{.zone = "Mars/Olympus"}, "Asia/Manila"},
		{{.name = "strpe"}, ", stripe"},
		{{.path = "pay", .name = "maya"}, "start it with /"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		start_with(&cases[i].route, 1);
		assert_null(set);
		assert_non_null(strstr(error, cases[i].advice));
	}
	start({.path = "/a", .name = "maya"}, {.path = "/a", .name = "adyen"});
	assert_null(set);
	assert_non_null(strstr(error, "two providers cover /a"));
}

static char big[4 * PROVIDER_BODY_MAX];

static char *repeat(char *at, const char *text, size_t count)
{
	while (count--)
		at = stpcpy(at, text);
	return at;
}

static void searches_a_body_up_to_the_limit(void **state)
{
	(void)state;
	const char *field = "\"event_id\":\"late\"";

	start({0});
	for (size_t excess = 0; excess <= 1; excess++) {
		char *at = repeat(stpcpy(big, "{"), " ",
				  PROVIDER_BODY_MAX - 1 - strlen(field) + excess);

		repeat(stpcpy(at, field), " ", 100000);
		post("/", "", big);
		assert_string_equal(facts->event_id, excess ? "" : "late");
	}
}

static void reads_up_to_the_nesting_limit_and_expands_no_entity(void **state)
{
	(void)state;
	start({.id = "json:id|xml:id"});
	for (size_t excess = 0; excess <= 1; excess++) {
		size_t depth = PROVIDER_NESTING_MAX - 1 + excess;

		stpcpy(repeat(repeat(stpcpy(big, "{\"a\":"), "[", depth), "]", depth),
		       ",\"id\":1}");
		post("/", "", big);
		assert_string_equal(facts->event_id, excess ? "" : "1");
		stpcpy(repeat(repeat(stpcpy(big, "<r>"), "<a>", depth), "</a>", depth),
		       "<id>1</id></r>");
		post("/", "", big);
		assert_string_equal(facts->event_id, excess ? "" : "1");
	}
	post("/", "", "<!DOCTYPE r [<!ENTITY e 'boom'>]><r><id>&e;</id></r>");
	assert_string_equal(facts->event_id, "");
}

static void cuts_no_callback_short_for_a_browsers_upload(void **state)
{
	(void)state;
	struct provider_reading *uploads[2 * PROVIDER_BUFFERED_MAX / PROVIDER_BODY_MAX];

	start({0});

	struct provider_reading *callback = provider_begin(set);

	provider_body(callback, (const uint8_t *)"{\"event_id\":", 12);
	repeat(big, " ", PROVIDER_BODY_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(uploads); i++) {
		uploads[i] = provider_begin(set);
		provider_body(uploads[i], (const uint8_t *)big, 1);
		provider_give_way(uploads[i]);
		provider_body(uploads[i], (const uint8_t *)big, PROVIDER_BODY_MAX - 1);
	}
	provider_body(callback, (const uint8_t *)"\"slow\"}", 7);
	assert_string_equal(provider_request_end(callback, true)->event_id, "slow");
	assert_int_equal(provider_set_dropped(set), 0);
	provider_end(callback);
	for (size_t i = 0; i < ARRAY_SIZE(uploads); i++)
		provider_end(uploads[i]);
}

static void makes_stalled_uploads_give_way(void **state)
{
	(void)state;
	struct provider_reading *stalled[2 * PROVIDER_BUFFERED_MAX / PROVIDER_BODY_MAX];

	start({0});
	repeat(stpcpy(big, "{\"event_id\":\"stalled\","), " ", PROVIDER_BODY_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(stalled); i++) {
		stalled[i] = provider_begin(set);
		provider_body(stalled[i], (const uint8_t *)big, PROVIDER_BODY_MAX);
	}
	assert_int_equal(provider_set_dropped(set), ARRAY_SIZE(stalled) / 2);
	post("/", "", "{\"event_id\":\"fresh\"}");
	assert_string_equal(facts->event_id, "fresh");
	for (size_t i = 0; i < ARRAY_SIZE(stalled); i++) {
		assert_string_equal(provider_request_end(stalled[i], false)->event_id, "stalled");
		provider_end(stalled[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_profile_has_a_sample_and_is_offered_by_name),
		cmocka_unit_test(reads_every_profile),
		cmocka_unit_test(never_takes_part_of_a_value_from_a_cut_body),
		cmocka_unit_test(keeps_what_precedes_a_fault_and_nothing_of_the_last_request),
		cmocka_unit_test(does_not_judge_an_answer_that_it_could_not_read),
		cmocka_unit_test(reads_gbk_where_it_is_declared),
		cmocka_unit_test(applies_flags_only_to_senders_without_a_profile),
		cmocka_unit_test(takes_the_longest_path_and_lets_it_amend_a_profile),
		cmocka_unit_test(payment_and_order_flags_follow_the_id_flag),
		cmocka_unit_test(payment_and_order_flags_alone_fill_in_what_a_profile_lacks),
		cmocka_unit_test(a_section_with_only_those_ids_keeps_the_profile),
		cmocka_unit_test(keeps_only_the_event_id_where_told_to),
		cmocka_unit_test(takes_no_second_choice_in_place_of_a_compressed_field),
		cmocka_unit_test(warns_once_of_a_time_without_a_zone_and_quotes_no_value),
		cmocka_unit_test(refuses_a_bad_route_and_says_what_to_write),
		cmocka_unit_test(searches_a_body_up_to_the_limit),
		cmocka_unit_test(reads_up_to_the_nesting_limit_and_expands_no_entity),
		cmocka_unit_test(makes_stalled_uploads_give_way),
		cmocka_unit_test(cuts_no_callback_short_for_a_browsers_upload),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
