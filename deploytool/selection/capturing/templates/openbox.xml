<openbox_config xmlns="http://openbox.org/3.4/rc">
  <theme><name>private</name><animateIconify>no</animateIconify></theme>
  <applications>
    <application type="normal" class="*">
      <maximized>no</maximized>
      <position force="yes"><x>{{ window[0] }}</x><y>{{ window[1] }}</y></position>
      <size><width>{{ window[2] }}</width><height>{{ window[3] }}</height></size>
    </application>
  </applications>
</openbox_config>
