# A Rack receiver, which obeys `sleep`, `burn`, `call` and `status` as shop.c does, and `stream` as
# shop.php does.
require 'socket'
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
  finish = Time.now + orders['burn'].to_i / 1000.0
  nil while Time.now < finish
  if orders['call']
    TCPSocket.open('127.0.0.1', orders['call']) do |peer|
      peer.write "GET /?sleep=#{orders['call_sleep']} HTTP/1.1\r\nHost: peer\r\n\r\n"
      peer.readpartial 4096
    end
  end
  [orders.fetch('status', 200).to_i, { 'Content-Length' => '7' }, ['success']]
}
