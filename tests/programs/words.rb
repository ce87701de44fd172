# Blocks, hashes, strings, structs and big numbers. JRuby links all of these through invokedynamic.
Entry = Struct.new(:word, :count)
random = Random.new(1)
words = Array.new(5000) { Array.new(3 + random.rand(6)) { (97 + random.rand(26)).chr }.join }

8.times do
  text = Array.new(200_000) { words[(random.rand**3 * words.size).to_i] }.join(" ")
  entries = text.scan(/\w+/).tally.map { |word, count| Entry.new(word, count) }
  top = entries.sort_by { |entry| [-entry.count, entry.word] }.first(3)
  puts top.map { |entry| "#{entry.word}=#{entry.count}" }.join(" ")
end

def fibonacci(n) = n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2)
puts fibonacci(34), (1..5000).inject(:*).digits.sum
