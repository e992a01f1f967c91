#include "base/number.h"

static char *put_unsigned(char *out, uint64_t value)
{
	char *end = out + 1;

	for (uint64_t rest = value; rest >= 10; rest /= 10)
		end++;
	for (char *digit = end; digit > out; value /= 10)
		*--digit = (char)('0' + value % 10);
	return end;
}

static uint64_t put_sign(char **out, int64_t value)
{
	if (value >= 0)
		return value;
	*(*out)++ = '-';
	return -(uint64_t)value;
}

char *number_put_integer(char *out, int64_t value)
{
	uint64_t size = put_sign(&out, value);

	return put_unsigned(out, size);
}

char *number_put_decimal(char *out, int64_t thousandths)
{
	uint64_t size = put_sign(&out, thousandths);
	unsigned fraction = size % 1000;

	out = put_unsigned(out, size / 1000);
	out[0] = '.';
	out[1] = (char)('0' + fraction / 100);
	out[2] = (char)('0' + fraction / 10 % 10);
	out[3] = (char)('0' + fraction % 10);
	return out + 4;
}
