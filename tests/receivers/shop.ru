# A Rack receiver, which obeys `sleep` and `status` as shop.c does, and `stream` as shop.php does.
require 'uri'

events = Enumerator.new do |body|
  loop do
    body << "data: tick\n\n"
    sleep 0.2
  end
end

run lambda { |env|
  orders = URI.decode_www_form(env['QUERY_STRING']).to_h
  env['rack.input'].read
  $stderr.write "handling #{env['PATH_INFO']}\n"
  if orders['stream']
    return [200, { 'Content-Type' => 'text/event-stream', 'X-Accel-Buffering' => 'no' }, events]
  end

  sleep orders['sleep'].to_i / 1000.0 if orders['sleep']
  [orders.fetch('status', 200).to_i, { 'Content-Length' => '7' }, ['success']]
}
