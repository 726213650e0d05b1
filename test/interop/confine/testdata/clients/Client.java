import java.io.IOException;
import java.net.URI;

class Client {
    public static void main(String[] hosts) {
        for (String host : hosts) {
            try (var body = URI.create("http://" + host + ":8080/").toURL().openStream()) {
                System.out.println(new String(body.readAllBytes()));
            } catch (IOException e) {
                System.out.println("failed");
            }
        }
    }
}
