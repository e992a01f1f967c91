#include <string.h>

#include "base/array.h"
#include "bill/layout.h"

#define CHINA "+08:00"
#define STRIPE_PAYMENTS "ch_*|py_*|pi_*"
#define UNPAID "fail*|pending|unpaid|created|authorized|cancel*|expired|declined|void*"
#define NEGATIVE "-*|\u2212*|(*"
#define PAYPAL                                                                                     \
	.title = "PayPal's activity report", .providers = {"paypal", "paypal-ipn"},                \
	.clock = BILL_CLOCK_PAYMENT, .zone = "-08:00", .own_word = "PST"
#define ANY_ID                                                                                     \
	[USE_EVENT_ID] = {"event_id", NEED_ANY_ID},                                                \
	[USE_PAYMENT_ID] = {"payment_id", NEED_ANY_ID}, [USE_ORDER_ID] = {"order_id", NEED_ANY_ID}
#define SEND                                                                                       \
	[USE_TIME] = {"sent_at", NEED_THIS}, [USE_PAID_AT] = {"paid_at"}, [USE_STATUS] = {"status"}
#define UPDATE [USE_TIME] = {"updated_at", NEED_THIS}, [USE_VISIBLE_AT] = {"visible_at"}

const char *const bill_column_names[] = {
	[BILL_EVENT_ID] = "event_id",	  [BILL_PAYMENT_ID] = "payment_id",
	[BILL_ORDER_ID] = "order_id",	  [BILL_SENT_AT] = "sent_at",
	[BILL_PAID_AT] = "paid_at",	  [BILL_STATUS] = "status",
	[BILL_UPDATED_AT] = "updated_at", [BILL_VISIBLE_AT] = "visible_at",
};
ARRAY_COVERS(bill_column_names, BILL_COLUMN_COUNT);

/* clang-format off */
const struct bill_layout bill_layouts[] = {
	/* In a log of events, a row without an event's id is a fault, whatever else it has. */
	{
		.clock = BILL_CLOCK_SEND,
		.columns = {
			[USE_EVENT_ID] = {"event_id", NEED_THIS},
			[USE_PAYMENT_ID] = {"payment_id"},
			[USE_ORDER_ID] = {"order_id"},
			SEND,
		},
	},
	{.clock = BILL_CLOCK_SEND, .columns = {ANY_ID, SEND}},
	{
		.title = "Alipay's bill",
		.providers = {"alipay"},
		.clock = BILL_CLOCK_PAYMENT,
		.is_gb18030 = true,
		.zone = CHINA,
		.columns = {
			[USE_PAYMENT_ID] = {"支付宝交易号", NEED_THIS},
			[USE_ORDER_ID] = {"商户订单号"},
			[USE_TIME] = {"完成时间", NEED_THIS},
			[USE_STATUS] = {"业务类型", NEED_THIS, .only = "交易"},
			[USE_FREE_TEXT] = {"商品名称"},
		},
	},
	{
		.title = "WeChat Pay's trade bill",
		.providers = {"wechat-v2", "wechat-v3"},
		.clock = BILL_CLOCK_PAYMENT,
		.zone = CHINA,
		.totals = "总交易单数",
		.columns = {
			[USE_PAYMENT_ID] = {"微信订单号", NEED_THIS},
			[USE_ORDER_ID] = {"商户订单号"},
			[USE_TIME] = {"交易时间", NEED_THIS},
			[USE_STATUS] = {"交易状态", NEED_THIS, .only = "SUCCESS"},
			[USE_FREE_TEXT] = {"商品名称"},
			/* A till that scans the payer's code is answered at once. */
			[USE_SIGN] = {"交易类型", .never = "MICROPAY"},
		},
	},
	{
		.title = "Stripe's list of events",
		.providers = {"stripe"},
		.clock = BILL_CLOCK_EVENT,
		.columns = {
			[USE_EVENT_ID] = {"id", NEED_THIS, .forms = "evt_*"},
			[USE_PAYMENT_ID] = {"data.object.id", .forms = STRIPE_PAYMENTS},
			[USE_OTHER_PAYMENT_ID] = {"data.object.payment_intent", .forms = "pi_*"},
			[USE_ORDER_ID] = {"data.object.metadata.order_id"},
			[USE_TIME] = {"created", NEED_THIS},
			[USE_EVENT_TYPE] = {"type"},
			[USE_SIGN] = {"pending_webhooks|object", NEED_THIS},
		},
	},
	{
		.title = "Stripe's list of payments",
		.providers = {"stripe"},
		.clock = BILL_CLOCK_PAYMENT,
		.columns = {
			[USE_PAYMENT_ID] = {"id", NEED_THIS, .forms = STRIPE_PAYMENTS},
			[USE_OTHER_PAYMENT_ID] = {"PaymentIntent ID|payment_intent"},
			[USE_ORDER_ID] = {"order_id"},
			[USE_TIME] = {"Created date (UTC)|Created (UTC)|Created date|Created",
				      NEED_THIS},
			[USE_STATUS] = {"Status", NEED_THIS,
					.only = "Paid|Succeeded|Refund*|Partial*|Dispute*"},
			[USE_SIGN] = {"Captured", .never = "false"},
		},
	},
	{
		PAYPAL,
		.columns = {
			[USE_PAYMENT_ID] = {"Transaction ID", NEED_THIS},
			[USE_ORDER_ID] = {"Invoice Number|Invoice ID"},
			[USE_TIME] = {"Date", NEED_THIS},
			[USE_TIME_OF_DAY] = {"Time", NEED_THIS},
			[USE_ZONE] = {"TimeZone", NEED_THIS},
			[USE_STATUS] = {"Status",
					.only = "Completed|Refunded|Partially Refunded|Reversed"},
			[USE_SIGN] = {"Type|Description", NEED_THIS,
				      .only = "Express Checkout Payment|Website Payment|"
					      "General Payment|Mobile Payment|Donation Payment|"
					      "Subscription Payment|PreApproved Payment*|"
					      "Direct Credit Card Payment"},
			/* The account's own purchases have the same types. */
			[USE_OTHER_SIGN] = {"Gross|Amount", NEED_THIS, .never = NEGATIVE},
		},
	},
	{
		PAYPAL,
		.columns = {
			[USE_PAYMENT_ID] = {"Transaktionscode", NEED_THIS},
			[USE_ORDER_ID] = {"Rechnungsnummer"},
			[USE_TIME] = {"Datum", NEED_THIS},
			[USE_TIME_OF_DAY] = {"Uhrzeit", NEED_THIS},
			[USE_ZONE] = {"Zeitzone", NEED_THIS},
			[USE_STATUS] = {"Status", .only = "Abgeschlossen"},
			[USE_SIGN] = {"Typ|Beschreibung", NEED_THIS,
				      .only = "PayPal Express-Zahlung|Website-Zahlung|"
					      "Allgemeine Zahlung|Handyzahlung|Spendenzahlung|"
					      "Abonnementzahlung|Zahlung im Einzugsverfahren*"},
			[USE_OTHER_SIGN] = {"Brutto", NEED_THIS, .never = NEGATIVE},
		},
	},
	{
		.title = "Adyen's payment accounting report",
		.providers = {"adyen"},
		.clock = BILL_CLOCK_PAYMENT,
		.columns = {
			[USE_PAYMENT_ID] = {"Psp Reference", NEED_THIS},
			[USE_ORDER_ID] = {"Merchant Reference"},
			[USE_TIME] = {"Booking Date", NEED_THIS},
			[USE_ZONE] = {"TimeZone"},
			[USE_STATUS] = {"Record Type", NEED_THIS, .only = "Authorised"},
		},
	},
	{
		.title = "Svix's list of attempts",
		.providers = {"standard-webhooks"},
		.clock = BILL_CLOCK_SEND,
		.columns = {
			[USE_EVENT_ID] = {"msgId", NEED_THIS},
			[USE_TIME] = {"timestamp", NEED_THIS},
			[USE_STATUS] = {"responseStatusCode", NEED_THIS},
		},
	},
	{
		.title = "Razorpay's payments report",
		.providers = {"razorpay"},
		.clock = BILL_CLOCK_PAYMENT,
		.order = DATE_ORDER_DAY_FIRST,
		.caveat = "its times are when each payment began, so a delay includes the time "
			  "that the payer took; allow for that with --late",
		.columns = {
			[USE_PAYMENT_ID] = {"id", NEED_THIS, .forms = "pay_*"},
			[USE_ORDER_ID] = {"order_id"},
			[USE_TIME] = {"created_at", NEED_THIS},
			[USE_STATUS] = {"status", NEED_THIS, .only = "captured|refunded"},
			[USE_SIGN] = {"vpa", NEED_THIS},
		},
	},
	{
		.clock = BILL_CLOCK_PAYMENT,
		.columns = {
			ANY_ID,
			[USE_TIME] = {"paid_at", NEED_THIS},
			[USE_STATUS] = {"status", .never = UNPAID},
		},
	},
	{
		.title = "a list of payments",
		.clock = BILL_CLOCK_PAYMENT,
		.columns = {
			[USE_PAYMENT_ID] = {"Payment ID", NEED_THIS},
			[USE_ORDER_ID] = {"Order ID"},
			[USE_TIME] = {"Captured At", NEED_THIS},
			[USE_STATUS] = {"Status", .never = UNPAID},
		},
	},
	/* Several gateways start a payment's id so, and a shop's own serial number does not. */
	{
		.title = "a list of payments",
		.clock = BILL_CLOCK_PAYMENT,
		.columns = {
			[USE_PAYMENT_ID] = {"id", NEED_THIS, .forms = "pay_*"},
			[USE_ORDER_ID] = {"order_id"},
			[USE_TIME] = {"paid_at|captured_at", NEED_THIS},
			[USE_STATUS] = {"status", .never = UNPAID},
		},
	},
	{.clock = BILL_CLOCK_ORDER, .columns = {ANY_ID, UPDATE}},
	/* Only the best is taken: a row's serial `id` could be the number of another order. */
	{
		.clock = BILL_CLOCK_ORDER,
		.columns = {
			[USE_EVENT_ID] = {"out_trade_no|merchant_reference|order_no|order_number|"
					  "order_sn|order_ref|order_reference|trade_no|"
					  "transaction_id|reference|id",
					  NEED_THIS},
			UPDATE,
		},
	},
};
/* clang-format on */
const size_t bill_layout_count = ARRAY_SIZE(bill_layouts);

bool bill_is_listed(const char *value, const char *list)
{
	for (size_t length; (length = strcspn(list, "|")); list += length + !!list[length]) {
		bool is_prefix = list[length - 1] == '*';

		if (!strncasecmp(value, list, length - is_prefix) && (is_prefix || !value[length]))
			return true;
	}
	return false;
}
